#include "backends/onnx/onnx.h"

#include "backends/onnx/exporter.h"
#include "backends/onnx/interface.h"
#include "backends/onnx/widen.h"
#include "backends/origin.h"
#include "io/onnx/prune.h"

enum { LEAST_OPSET = 9 }; // the first with Where

static const char *make_integer(TluExporter *self, const TluValue *value, const TluSource *source) {
    const TluNode *node = value->producer;
    if (self->wiring->routes[value->id].legs)
        return tlu_export_route(self, value);
    if (node->op->kind == TLU_OP_LINEAR || node->op->role == TLU_ROLE_ADD ||
        node->op->role == TLU_ROLE_SUB)
        return tlu_export_accumulator(self, node);
    if (node->op->kind == TLU_OP_EXACT)
        return tlu_export_program(self, node, tlu_export_integer);
    if (node->op->kind == TLU_OP_CONCAT) {
        g_autofree const char **parts = g_new0(const char *, node->input_count);
        for (uint32_t k = 0; k < node->input_count; k++)
            parts[k] = tlu_export_part(self, node->inputs[k]);
        return tlu_export_concat(self, node, parts);
    }
    const char *x = tlu_export_integer(self, node->inputs[0]);
    return value->layout
               ? tlu_export_move(self, value, x,
                                 tlu_source_fill(self->maker->arena, value->layout, source),
                                 tlu_source_reach(source))
               : x;
}

static void make_tensor(TluExporter *self, const TluValue *value, const TluSource *source) {
    static const TluType FLOATS[] = {TLU_FLOAT64, TLU_FLOAT32, TLU_FLOAT16, TLU_BFLOAT16};
    const char *x = tlu_export_with(self, "Sub", self->integers[value->id], source->zero, 0);
    x = tlu_export_with(self, "Add", tlu_export_with(self, "Mul", x, source->scale, 1),
                        source->offset, 0);
    if (source->precision != TLU_F64 && FLOATS[source->precision] != value->type)
        x = tlu_make_cast(self->maker, x, FLOATS[source->precision]);
    tlu_make_alias(self->maker, tlu_make_cast(self->maker, x, value->type),
                   tlu_export_tensor(self, value));
}

static void take_as_it_is(TluExporter *self, const TluValue *value) {
    if (value && self->wiring->ranges.sources[value->id])
        self->integers[value->id] =
            tlu_make_cast(self->maker, tlu_export_tensor(self, value), TLU_FLOAT64);
}

// Float64 would drop the low bits of an int64 that nothing bounds.
static bool needs_own_node(const TluExporter *self, const TluValue *value) {
    const TluSource *source = self->wiring->ranges.sources[value->id];
    const TluRoute *route = &self->wiring->routes[value->id];
    if (route->legs)
        return route->legs->kind == TLU_LEG_LOST;
    return route->is_untabled || (source && tlu_source_reach(source) >= TLU_MAX_INTEGER);
}

static void export_source(TluExporter *self, const TluValue *value, bool has_tensor) {
    const TluSource *source = self->wiring->ranges.sources[value->id];
    guint nodes = self->maker->nodes->len, constants = self->maker->initializers->len;
    if (needs_own_node(self, value))
        take_as_it_is(self, value);
    else
        self->integers[value->id] =
            tlu_export_with_axes(self, value, make_integer(self, value, source));
    const TluValue *own = value->holder ? value->holder : value;
    if (own->batching && own->batching->is_repeated && tlu_node_is(value->producer, TLU_OP_LINEAR))
        self->integers[value->id] = tlu_export_repeat(self->maker, self->wiring->ranges.graph, own,
                                                      self->integers[value->id]);
    if (has_tensor)
        make_tensor(self, value, source);
    if (value->shape.rank < 0)
        tlu_export_trim(self, nodes, constants);
}

static void export_node(TluExporter *self, const TluNode *node) {
    const TluSource *const *sources = self->wiring->ranges.sources;
    const TluValue *first = node->outputs[0];
    bool is_exact = !needs_own_node(self, first);
    for (uint32_t i = 0; i < node->output_count; i++)
        is_exact &=
            (i && !(node->outputs[i] && node->outputs[i]->layout)) || sources[node->outputs[i]->id];
    self->maker->prefix = g_utf8_strlen(first->name, -1) > 64 ? "tluforge" : first->name;
    if (!is_exact && first->holder && tlu_node_is(node, TLU_OP_LINEAR) && !self->error)
        tlu_error_set(
            &self->error, TLU_BAD_INPUT,
            "nothing bounds its sums, so no runtime can compute them exactly; narrow its input with --ranges, and compile again");
    if (!is_exact)
        tlu_export_node(self, node, tlu_export_tensor(self, first));
    for (uint32_t i = 0; i < node->output_count; i++) {
        const TluValue *value = node->outputs[i];
        if (value && sources[value->id])
            export_source(self, value, is_exact);
    }
}

static bool export_graph(TluExporter *self, const TluGraph *graph, GError **error) {
    for (guint i = 0; i < graph->inputs->len; i++) {
        take_as_it_is(self, graph->inputs->pdata[i]);
        tlu_export_guard(self, graph->inputs->pdata[i]);
    }
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        tlu_export_note_axes(self, node);
        export_node(self, node);
        for (uint32_t k = 0; k < node->output_count; k++)
            tlu_export_guard(self, node->outputs[k]);
        if (self->error) {
            g_propagate_error(error, self->error);
            return tlu_node_blame(node, error);
        }
    }
    return tlu_arena_check(self->maker->arena, error);
}

// Drops the imports that nothing uses any more, and lists the nodes that a plain runtime may not
// know.
static void find_foreign(Onnx__ModelProto *model, const TluGraph *graph, TluPlan *plan,
                         GArray *foreign) {
    g_autoptr(GHashTable) domains = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) subgraphs = g_ptr_array_new();
    for (size_t i = 0; i < model->graph->n_node; i++) {
        const Onnx__NodeProto *node = model->graph->node[i];
        const TluValue *output = tlu_graph_find(graph, node->output[0]);
        const TluNode *own = output ? output->producer : NULL;
        bool is_foreign = !tlu_onnx_is_standard(node->domain);
        tlu_onnx_subgraphs(node, subgraphs);
        if (is_foreign)
            g_hash_table_add(domains, node->domain);
        if (own && (is_foreign ||
                    (own->op && own->op->kind != TLU_OP_DIALECT && own->refusal &&
                     !tlu_op_check(own, NULL)) ||
                    (own->op && own->op->kind == TLU_OP_DIALECT &&
                     g_str_has_prefix(own->op->name, "qonnx"))))
            tlu_plan_remark(plan, foreign, own->name,
                            own->refusal ? own->refusal : "it has no standard form");
    }
    size_t kept = 0;
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const char *domain = model->opset_import[i]->domain;
        if (tlu_onnx_is_standard(domain) || g_hash_table_contains(domains, domain) ||
            subgraphs->len || model->n_functions)
            model->opset_import[kept++] = model->opset_import[i];
    }
    model->n_opset_import = kept;
}

static void declare_probes(TluArena *arena, Onnx__GraphProto *proto, GPtrArray *outputs) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    for (size_t i = 0; i < proto->n_input; i++)
        g_ptr_array_add(inputs, proto->input[i]);
    g_ptr_array_add(inputs, tlu_make_info(arena, TLU_SWITCHES, TLU_BOOL, 1));
    for (size_t i = 0; i < proto->n_output; i++)
        g_ptr_array_insert(outputs, (gint)i, proto->output[i]);
    proto->input = tlu_make_field(arena, inputs, &proto->n_input);
    proto->output = tlu_make_field(arena, outputs, &proto->n_output);
}

bool tlu_export_onnx(const char *model, const TluPlan *plan, TluTableStore *store, const char *path,
                     bool has_probes, GArray *foreign, GError **error) {
    g_auto(TluOrigin) origin = {0};
    if (!tlu_origin_open(&origin, model, plan, error))
        return false;
    TluOnnx *onnx = origin.onnx;
    const TluGraph *graph = origin.graph;
    TluArena *arena = origin.wiring.ranges.arena;
    if (graph->opset < LEAST_OPSET)
        return tlu_bad_input(error, "%s has opset %d; convert it to %d or later", model,
                             graph->opset, LEAST_OPSET);
    g_autoptr(GPtrArray) probes = has_probes ? g_ptr_array_new() : NULL;
    TluExporter exporter = {tlu_maker_new(arena, onnx->model->graph),
                            &origin.wiring,
                            plan,
                            store,
                            graph->opset,
                            tlu_new(arena, const char *, graph->values->len),
                            tlu_new(arena, const char *, graph->values->len),
                            tlu_new(arena, const char *, plan->tables->len),
                            .probes = probes,
                            .least_shapes = tlu_new(arena, const TluShape *, graph->values->len)};
    if (!export_graph(&exporter, graph, error))
        return false;
    tlu_maker_finish(exporter.maker, onnx->model);
    Onnx__GraphProto *proto = onnx->model->graph;
    tlu_export_interface(arena, graph, onnx->model);
    if (probes)
        declare_probes(arena, proto, probes);
    if (!tlu_onnx_prune(arena, proto, TLU_PRUNE_ALL, error) ||
        (graph->has_batched_constants && !tlu_export_widen(onnx, graph, error)))
        return false;
    find_foreign(onnx->model, graph, (TluPlan *)plan, foreign);
    return tlu_onnx_save(onnx, onnx->model, path, error);
}
