#include "src/lower/survey.h"

#include "src/lower/constant.h"

TluRange tlu_held_range(const TluEmitter *emitter, TluValue *value) {
    const TluSource *source = NULL;
    if (!tlu_source_of(emitter, value, TLU_ALL_AXES, &source, NULL) || !source)
        return (TluRange){-(int64_t)TLU_MAX_INTEGER, (int64_t)TLU_MAX_INTEGER};
    return tlu_bounds_hull(source->bounds);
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
        .range = tlu_held_range(&partition->emitter, fixed ? fixed->last.integer : output),
    };
    row.has_range = tlu_range_reach(row.range) < TLU_MAX_INTEGER;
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
    row.range = is_merged ? tlu_held_range(&partition->emitter, fixed->wide.integer) : row.range;
    row.has_range = tlu_range_reach(row.range) < TLU_MAX_INTEGER;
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

// The first integer that holds a mean is still the sum.
static TluView fixed_view(const TluEmitter *emitter, const TluFixed *fixed) {
    const TluSource *source = emitter->sources[fixed->first.integer->id];
    double scale = ldexp(1 / (double)tlu_fixed_terms(fixed), -fixed->first.scale);
    return (TluView){source ? source->x : NULL, emitter->zero->tensor,
                     tlu_field_scalar(emitter->arena, scale), emitter->zero->tensor, TLU_F64};
}

void tlu_list_views(const TluEmitter *emitter) {
    TluNet *net = emitter->net;
    net->views = tlu_arena_names(net->arena);
    for (guint i = 0; i < emitter->graph->values->len; i++) {
        const TluValue *value = emitter->graph->values->pdata[i];
        const TluSource *it = emitter->sources[value->id];
        TluView view = value->fixed ? fixed_view(emitter, value->fixed)
                       : it ? (TluView){it->x, it->zero, it->scale, it->offset, it->precision}
                            : (TluView){0};
        if (view.x && view.x->id < net->nodes->len && tlu_net_node(net, view.x->id) == view.x &&
            tlu_graph_find(emitter->graph, value->name) == value)
            g_hash_table_insert(net->views, (char *)value->name,
                                tlu_arena_copy(net->arena, &view, 1, sizeof view));
    }
}
