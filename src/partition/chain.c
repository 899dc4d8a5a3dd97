#include "src/partition/chain.h"

#include <string.h>

#include "src/ops/fold.h"

struct TluLink {
    TluRegion region;
    uint32_t first_field;
    const TluLink *next;
};

static const TluField **copy_fields(TluArena *arena, const TluChain *chain, uint32_t extra) {
    const TluField **fields = tlu_new(arena, const TluField *, chain->field_count + extra);
    for (uint32_t i = 0; i < chain->field_count; i++)
        fields[i] = chain->fields[i];
    return fields;
}

TluChain tlu_chain_prepend(TluArena *arena, TluChain chain, const TluRegion *region) {
    if (region->nodes->len == 0)
        return chain;
    TluLink link = {*region, chain.field_count, chain.first};
    chain.first = tlu_arena_copy(arena, &link, 1, sizeof link);
    if (region->program.params)
        chain.fields = copy_fields(arena, &chain, region->program.params);
    for (uint32_t i = 0; i < region->program.params; i++)
        chain.fields[chain.field_count++] = region->fields[i];
    return chain;
}

bool tlu_chain_pull(TluArena *arena, TluChain *chain, const TluLayout *layout) {
    const TluField **fields = copy_fields(arena, chain, 0);
    for (uint32_t i = 0; i < chain->field_count; i++)
        if (!(fields[i] = tlu_layout_pull(arena, layout, fields[i])))
            return false;
    chain->fields = fields;
    return true;
}

bool tlu_chain_splits(const TluChain *chain, const TluNode *concat) {
    const TluShape *shape = &concat->outputs[0]->shape;
    for (uint32_t i = 0; i < chain->field_count; i++)
        if (chain->fields[i]->count > 1 &&
            (tlu_shape_count(shape) < 0 || !tlu_shape_fits(&chain->fields[i]->shape, shape)))
            return false;
    return true;
}

TluChain tlu_chain_part(TluArena *arena, TluChain chain, const TluNode *concat, uint32_t operand,
                        int64_t start) {
    const TluShape *shape = &concat->inputs[operand]->shape;
    chain.fields = copy_fields(arena, &chain, 0);
    for (uint32_t i = 0; i < chain.field_count; i++)
        if (chain.fields[i]->count > 1)
            chain.fields[i] =
                tlu_layout_part(arena, chain.fields[i], shape->rank, tlu_concat_axis(concat), start,
                                shape->dims[tlu_concat_axis(concat)]);
    return chain;
}

// A region, and the layout op that follows it.
typedef struct {
    TluRegion region;
    const TluValue *moved;
} Stage;

static bool find_stages(const TluPartition *partition, TluValue **anchor, GArray *stages) {
    while (!partition->ranges.sources[(*anchor)->id]) {
        Stage stage = {.moved = *anchor};
        if (!stage.moved->layout || stage.moved->layout->fills ||
            !tlu_region_lower(partition, (*anchor)->producer->inputs[0], &stage.region, NULL) ||
            stage.region.program.inputs != 1)
            return false;
        g_array_append_val(stages, stage);
        *anchor = stage.region.anchors[0];
    }
    return true;
}

// The chain's fields lie last region first, so a stage's layout moves its own and all that follow.
static bool push_stages(TluArena *arena, const GArray *stages, TluBranch *branch) {
    TluChain *chain = &branch->chain;
    for (guint k = 0; k < stages->len; k++)
        *chain = tlu_chain_prepend(arena, *chain, &g_array_index(stages, Stage, k).region);
    uint32_t first = chain->field_count;
    for (guint k = stages->len; k-- > 0 && branch->source;) {
        const Stage *stage = &g_array_index(stages, Stage, k);
        first -= stage->region.program.params;
        for (uint32_t i = first; i < chain->field_count; i++)
            if (!(chain->fields[i] =
                      tlu_layout_push(arena, stage->moved->layout, chain->fields[i], NULL)))
                return false;
        branch->source = tlu_source_move(arena, stage->moved->layout, branch->source);
    }
    return branch->source != NULL;
}

bool tlu_branch_find(const TluPartition *partition, TluValue *anchor, TluBranch *branch,
                     GError **error) {
    g_autoptr(GArray) stages = g_array_new(false, false, sizeof(Stage));
    TluValue *origin = anchor;
    bool is_found = find_stages(partition, &origin, stages);
    const TluValue **moves = tlu_new(partition->ranges.arena, const TluValue *, stages->len);
    for (guint k = 0; k < stages->len; k++)
        moves[k] = g_array_index(stages, Stage, stages->len - 1 - k).moved;
    *branch = (TluBranch){
        {origin, moves, stages->len}, anchor, .source = partition->ranges.sources[origin->id]};
    return (is_found && push_stages(partition->ranges.arena, stages, branch)) ||
           tlu_unsupported(error,
                           "the elements of '%s' come from different functions, which %s "
                           "has mixed; quantize before it",
                           anchor->name, anchor->producer->op_type);
}

TluRef tlu_chain_emit(const TluChain *chain, TluBuilder *builder, GPtrArray *fields,
                      const TluRef *inputs) {
    TluRef value = inputs[0];
    for (const TluLink *link = chain->first; link; link = link->next) {
        const TluProgram *program = &link->region.program;
        g_autofree TluRef *params = g_new(TluRef, program->params + 1);
        for (uint32_t i = 0; i < program->params; i++)
            params[i] = tlu_emit_field(builder, fields, chain->fields[link->first_field + i]);
        value = tlu_emit_program(builder, program, link == chain->first ? inputs : &value, params);
    }
    return value;
}

void tlu_chain_nodes(const TluChain *chain, GPtrArray *nodes, guint most) {
    for (const TluLink *link = chain->first; link; link = link->next)
        for (guint i = 0; i < link->region.nodes->len && nodes->len < most; i++)
            g_ptr_array_add(nodes, link->region.nodes->pdata[i]);
}
