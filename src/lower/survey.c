#include "src/lower/survey.h"

#include <inttypes.h>

#include "src/lower/constant.h"

// It is all that 2^53 allows if nothing bounds the value.
static TluRange integer_range(const TluEmitter *emitter, TluValue *value) {
    const TluSource *source = NULL;
    if (!tlu_source_of(emitter, value, TLU_ALL_AXES, &source, NULL) || !source)
        return (TluRange){-(int64_t)TLU_MAX_INTEGER, (int64_t)TLU_MAX_INTEGER};
    return tlu_bounds_hull(source->bounds);
}

static double reach_of(TluRange range) {
    return (double)MAX(-range.lo, range.hi);
}

static TluListed describe(const TluPartition *partition, const TluNode *node, TluValue *output) {
    TluArena *arena = partition->plan->arena;
    const TluFixed *fixed = output->fixed;
    TluListed row = {
        tlu_arena_text(arena, node->name),
        tlu_arena_text(arena, (node->origin ? node->origin : node)->op_type),
        tlu_arena_text(arena, output->name),
        node->origin ? tlu_arena_text(arena, node->op_type) : NULL,
        tlu_new(arena, const char *, node->input_count),
        .shape = output->shape,
        .has_scale =
            fixed || (partition->plan->settings.fixed.is_on && tlu_type_is_integer(output->type)),
        .range = integer_range(&partition->emitter, fixed ? fixed->last.integer : output),
    };
    row.has_range = reach_of(row.range) < TLU_MAX_INTEGER;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            row.inputs[row.input_count++] = tlu_arena_text(arena, node->inputs[i]->name);
    if (!fixed)
        return row;
    // Where nothing reads the integer, the node was fused into a lookup, or its rebase merged.
    bool is_read = partition->facts[fixed->last.integer->id].is_visited;
    bool is_merged =
        !is_read && fixed->divisor && partition->facts[fixed->wide.integer->id].is_visited;
    row.has_scale = is_read || is_merged;
    row.scale = is_merged ? fixed->wide.scale : fixed->last.scale;
    row.wide_scale = fixed->wide.scale;
    row.divisor = is_read ? fixed->divisor : 0;
    row.range = is_merged ? integer_range(&partition->emitter, fixed->wide.integer) : row.range;
    row.has_range = reach_of(row.range) < TLU_MAX_INTEGER;
    return row;
}

void tlu_list_nodes(const TluPartition *partition) {
    const TluGraph *graph = partition->emitter.graph;
    const GPtrArray *nodes = graph->float_nodes ? graph->float_nodes : graph->nodes;
    for (guint i = 0; i < graph->inputs->len; i++) {
        TluValue *input = graph->inputs->pdata[i];
        TluListed row = describe(partition, &(TluNode){input->name, .op_type = "Input"}, input);
        g_array_append_val(partition->plan->nodes, row);
    }
    for (guint i = 0; i < nodes->len; i++) {
        const TluNode *node = nodes->pdata[i];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k] && node->outputs[k]->is_used && !node->outputs[k]->is_constant) {
                TluListed row = describe(partition, node, node->outputs[k]);
                g_array_append_val(partition->plan->nodes, row);
            }
    }
}

// The largest value that ezkl's circuit decomposes for the node. A comparison takes a difference.
static double decomposed(const TluEmitter *emitter, const TluNode *node) {
    if (node->op == &TLU_ENTER || node->op == &TLU_RESCALE || node->demand == TLU_INVERTS)
        return reach_of(integer_range(emitter, node->outputs[0]));
    if (node->op == &TLU_FROM_INTEGER)
        return reach_of(integer_range(emitter, node->inputs[0]));
    double reach = 0;
    for (uint32_t k = 0; node->demand == TLU_COMPARES && k < tlu_node_data_inputs(node); k++) {
        TluRange range = integer_range(emitter, node->inputs[k]);
        reach += node->op->kind == TLU_OP_LINEAR
                     ? fmax((double)(range.hi - range.lo), reach_of(range))
                     : reach_of(range);
    }
    return reach;
}

static TluEzklNeeds find_needs(const TluEmitter *emitter) {
    TluEzklNeeds needs = {0};
    for (guint i = 0; i < emitter->graph->nodes->len; i++) {
        const TluNode *node = emitter->graph->nodes->pdata[i];
        TluRange range =
            node->op == &TLU_LOOK_UP ? integer_range(emitter, node->inputs[0]) : needs.lookups;
        needs.lookups =
            (TluRange){MIN(needs.lookups.lo, range.lo), MAX(needs.lookups.hi, range.hi)};
        needs.reach = fmax(needs.reach, decomposed(emitter, node));
    }
    return needs;
}

static char *lookup_risk(const TluEmitter *emitter, const TluNode *node, TluRange allowed) {
    TluRange range = integer_range(emitter, node->inputs[0]);
    const TluNode *own = node->fused->pdata[0];
    if (range.lo >= allowed.lo && range.hi <= allowed.hi)
        return NULL;
    g_autofree char *span = reach_of(range) < TLU_MAX_INTEGER
                                ? g_strdup_printf("spans %" PRId64 "..%" PRId64, range.lo, range.hi)
                                : g_strdup("has no bound");
    return g_strdup_printf("the input of its %s lookup %s, and can leave lookup_range %" PRId64
                           "..%" PRId64,
                           own->op_type, span, allowed.lo, allowed.hi);
}

static char *risk_of(const TluEmitter *emitter, const TluNode *node, const TluEzklOptions *ezkl) {
    if (node->op == &TLU_LOOK_UP)
        return lookup_risk(emitter, node, ezkl->lookup_range);
    TluRange divisor =
        node->demand == TLU_INVERTS ? integer_range(emitter, node->inputs[0]) : (TluRange){1, 1};
    if (divisor.lo <= 0 && divisor.hi >= 0)
        return g_strdup_printf(
            "it divides by '%s', which can be 0, and that passes any decomposition limit",
            node->inputs[0]->name);
    double reach = decomposed(emitter, node);
    if (reach < pow((double)ezkl->base, (double)ezkl->legs) && reach < TLU_MAX_INTEGER)
        return NULL;
    g_autofree char *size = reach < TLU_MAX_INTEGER ? g_strdup_printf("can reach %.0f", reach)
                                                    : g_strdup("has no bound");
    return g_strdup_printf("%s %s, and can pass the decomposition limit %" PRId64 "^%" PRId64,
                           node->demand == TLU_COMPARES ? "what it compares" : "its value", size,
                           ezkl->base, ezkl->legs);
}

void tlu_list_risks(const TluPartition *partition) {
    TluPlan *plan = partition->plan;
    const GPtrArray *nodes = partition->emitter.graph->nodes;
    plan->ezkl_needs = find_needs(&partition->emitter);
    for (guint i = 0; i < nodes->len; i++) {
        const TluNode *node = nodes->pdata[i];
        g_autofree char *risk = risk_of(&partition->emitter, node, &plan->settings.ezkl);
        const TluRemark *last =
            plan->risks->len ? &g_array_index(plan->risks, TluRemark, plan->risks->len - 1) : NULL;
        if (risk &&
            !(last && g_str_equal(last->node, node->name) && g_str_equal(last->reason, risk)))
            tlu_plan_remark(plan, plan->risks, node->name, risk);
    }
}
