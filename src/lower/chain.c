#include "src/lower/chain.h"

#include <string.h>

#include "src/ops/fold.h"

struct TluLink {
    TluRegion region;
    uint32_t first_field;
    const TluLink *next;
};

// The region's fields are to be the chain's from `first_field` on.
static void add_link(TluArena *arena, TluChain *chain, const TluRegion *region,
                     uint32_t first_field) {
    TluLink link = {*region, first_field, chain->first};
    if (region->nodes->len)
        chain->first = tlu_arena_copy(arena, &link, 1, sizeof link);
    chain->node_count += region->nodes->len;
}

TluChain tlu_chain_prepend(TluArena *arena, TluChain chain, const TluRegion *region) {
    add_link(arena, &chain, region, chain.fields.count);
    tlu_bundle_add(arena, &chain.fields, region->fields, region->program.params);
    return chain;
}

static const TluField *pull(TluArena *arena, const TluField *field, const void *layout) {
    return tlu_layout_pull(arena, layout, field);
}

static const TluField *push(TluArena *arena, const TluField *field, const void *layout) {
    return tlu_layout_push(arena, layout, field, NULL);
}

bool tlu_chain_pull(TluArena *arena, TluChain *chain, const TluLayout *layout) {
    return tlu_bundle_move(arena, &chain->fields, pull, layout);
}

bool tlu_chain_splits(const TluChain *chain, const TluNode *concat) {
    const TluShape *shape = &concat->outputs[0]->shape;
    for (uint32_t i = 0; i < chain->fields.moving_count; i++) {
        const TluField *field = chain->fields.moving[i];
        if (field->count > 1 &&
            (tlu_shape_count(shape) < 0 || !tlu_shape_fits(&field->shape, shape)))
            return false;
    }
    return true;
}

// Where an operand of a Concat lies in its output.
typedef struct {
    const TluNode *concat;
    const TluShape *shape;
    int64_t start;
} Part;

static const TluField *take_part(TluArena *arena, const TluField *field, const void *how) {
    const Part *part = how;
    if (field->count <= 1)
        return field;
    int axis = tlu_concat_axis(part->concat);
    return tlu_layout_part(arena, field, part->shape->rank, axis, part->start,
                           part->shape->dims[axis]);
}

TluChain tlu_chain_part(TluArena *arena, TluChain chain, const TluNode *concat, uint32_t operand,
                        int64_t start) {
    tlu_bundle_move(arena, &chain.fields, take_part,
                    &(Part){concat, &concat->inputs[operand]->shape, start});
    return chain;
}

// A region, and the layout op that follows it.
typedef struct {
    TluRegion region;
    const TluValue *moved;
} Stage;

static bool find_stages(const TluPartition *partition, TluValue **anchor, GArray *stages) {
    while (!partition->emitter.sources[(*anchor)->id]) {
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

// The stages are listed last first. Each one's layout moves its own fields and all earlier ones.
static bool push_stages(const TluEmitter *emitter, const GArray *stages, TluBranch *branch) {
    TluArena *arena = emitter->arena;
    TluChain *chain = &branch->chain;
    for (guint k = stages->len; k-- > 0 && branch->source;) {
        const Stage *stage = &g_array_index(stages, Stage, k);
        tlu_bundle_add(arena, &chain->fields, stage->region.fields, stage->region.program.params);
        if (!tlu_bundle_move(arena, &chain->fields, push, stage->moved->layout))
            return false;
        branch->source = tlu_source_move(emitter, stage->moved, branch->source);
    }
    if (!branch->source)
        return false;
    chain->fields = tlu_bundle_unpack(arena, chain->fields);
    for (guint k = 0, first = chain->fields.count; k < stages->len; k++) {
        const TluRegion *region = &g_array_index(stages, Stage, k).region;
        first -= region->program.params;
        add_link(arena, chain, region, first);
    }
    return true;
}

bool tlu_branch_find(const TluPartition *partition, TluValue *anchor, TluBranch *branch,
                     GError **error) {
    g_autoptr(GArray) stages = g_array_new(false, false, sizeof(Stage));
    TluValue *origin = anchor;
    bool is_found = find_stages(partition, &origin, stages);
    const TluValue **moves = tlu_new(partition->emitter.arena, const TluValue *, stages->len);
    for (guint k = 0; k < stages->len; k++)
        moves[k] = g_array_index(stages, Stage, stages->len - 1 - k).moved;
    *branch = (TluBranch){origin, moves, stages->len, anchor,
                          .source = partition->emitter.sources[origin->id]};
    return (is_found && push_stages(&partition->emitter, stages, branch)) ||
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
            params[i] =
                tlu_emit_field(builder, fields, chain->fields.moving[link->first_field + i]);
        value = tlu_emit_program(builder, program, link == chain->first ? inputs : &value, params);
    }
    return value;
}

void tlu_chain_nodes(const TluChain *chain, GPtrArray *nodes, guint most) {
    for (const TluLink *link = chain->first; link; link = link->next)
        for (guint i = 0; i < link->region.nodes->len && nodes->len < most; i++)
            g_ptr_array_add(nodes, link->region.nodes->pdata[i]);
}
