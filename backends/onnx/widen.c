#include "backends/onnx/widen.h"

#include "io/onnx/model.h"
#include "io/onnx/prune.h"
#include "src/ops/batch.h"
#include "src/ops/op.h"

static const char *shape_of(TluMaker *maker, const char *x) {
    return TLU_MAKE(maker, "Shape", x);
}

// The factor at run time, followed by a 1. Broadcasting takes the greatest of several symbols.
static const char *repeats_of(TluMaker *maker, const TluGraph *graph, TluSymbols symbols) {
    const char *column = tlu_make_number(maker, TLU_FLOAT32, 0),
               *one = tlu_make_list(maker, (int64_t[]){1}, 1);
    for (; symbols; symbols &= symbols - 1) {
        const TluSymbol *symbol = tlu_graph_symbol(graph, (guint)__builtin_ctzll(symbols));
        const char *size = TLU_MAKE(maker, "Gather", shape_of(maker, symbol->input->name),
                                    tlu_make_list(maker, (int64_t[]){symbol->axis}, 1));
        column =
            TLU_MAKE(maker, "Expand", column,
                     tlu_make_int(maker, TLU_MAKE_NODE(maker, "Concat", size, one), "axis", 0));
    }
    return shape_of(maker, column);
}

// The axes before the factor's may have been widened already, so they are copied with a 0.
static const char *repeated(TluMaker *maker, const TluGraph *graph, const char *x, TluShape shape,
                            TluFreeFactor factor) {
    int64_t split[TLU_MAX_RANK + 3] = {0};
    split[factor.axis] = -1;
    split[factor.axis + 1] =
        tlu_graph_symbol(graph, (guint)__builtin_ctzll(factor.symbols))->extent;
    split[factor.axis + 2] = factor.inner * tlu_shape_span(&shape, factor.axis + 1, shape.rank);
    x = TLU_MAKE(maker, "Reshape", x, tlu_make_list(maker, split, factor.axis + 3));
    Onnx__NodeProto *first =
        TLU_MAKE_NODE(maker, "Gather", x, tlu_make_list(maker, (int64_t[]){0}, 1));
    x = tlu_make_int(maker, first, "axis", factor.axis + 1);
    x = TLU_MAKE(maker, "Expand", x, repeats_of(maker, graph, factor.symbols));
    memcpy(shape.dims, split, (size_t)(factor.axis + 1) * sizeof *split);
    return TLU_MAKE(maker, "Reshape", x, tlu_make_list(maker, shape.dims, shape.rank));
}

const char *tlu_export_repeat(TluMaker *maker, const TluGraph *graph, const TluValue *value,
                              const char *x) {
    x = TLU_MAKE(maker, "Expand", x, tlu_make_list(maker, value->shape.dims, value->shape.rank));
    for (int i = 0; i < value->batching->count; i++)
        x = repeated(maker, graph, x, value->shape, value->batching->at[i]);
    return x;
}

// How many of the result's first axes the operand must broadcast along.
static int broadcast_axes(const TluNode *node, uint32_t input) {
    int rank = node->outputs[0]->shape.rank;
    if (!node->op || node->op->align)
        return 0;
    if (node->op->role == TLU_ROLE_MATMUL)
        return node->inputs[0]->shape.rank > 1 && node->inputs[1]->shape.rank > 1 ? rank - 2 : 0;
    if (g_str_equal(node->op_type, "Expand") || node->op->role == TLU_ROLE_CAST)
        return input ? 0 : rank;
    return node->op->kind == TLU_OP_ELEMENTWISE || node->op->kind == TLU_OP_CONCAT ? rank : 0;
}

static void widen_operand(TluMaker *maker, const TluGraph *graph, const TluNode *node,
                          uint32_t input) {
    const TluValue *operand = node->inputs[input], *output = node->outputs[0];
    int axes = broadcast_axes(node, input);
    if (!operand || operand->batching || tlu_shape_count(&operand->shape) <= 0 || axes <= 0)
        return;
    TluShape shape = tlu_shape_align(&operand->shape, output->shape.rank);
    char **name = &((Onnx__NodeProto *)node->message)->input[input];
    bool has_rank = operand->shape.rank == shape.rank;
    for (int i = 0; i < output->batching->count; i++) {
        TluFreeFactor factor = output->batching->at[i];
        if (factor.axis >= axes ||
            (shape.dims[factor.axis] == 1 && node->op->kind != TLU_OP_CONCAT))
            continue;
        const char *x = has_rank ? *name
                                 : TLU_MAKE(maker, "Reshape", *name,
                                            tlu_make_list(maker, shape.dims, shape.rank));
        *name = (char *)repeated(maker, graph, x, shape, factor);
        has_rank = true;
    }
}

// The export still has the batch axes, and is inferred at the sizes that its constants are for.
static TluGraph *infer_export(TluOnnx *onnx, const TluGraph *original, GError **error) {
    TluSettings settings = TLU_DEFAULT_SETTINGS;
    TluDimension *sizes = tlu_new(onnx->arena, TluDimension, original->symbol_uses->len);
    for (guint i = 0; i < original->symbol_uses->len; i++) {
        TluSymbolUse use = g_array_index(original->symbol_uses, TluSymbolUse, i);
        const TluSymbol *symbol = tlu_graph_symbol(original, use.symbol);
        if (!symbol->reason)
            sizes[settings.dimension_count++] = (TluDimension){
                tlu_arena_printf(onnx->arena, "%s[%d]", use.input->name, use.axis), symbol->extent};
    }
    settings.dimensions = sizes;
    return tlu_onnx_shapes(onnx, &settings, error);
}

bool tlu_export_widen(TluOnnx *onnx, const TluGraph *original, GError **error) {
    TluGraph *graph = infer_export(onnx, original, error);
    if (!graph)
        return false;
    tlu_arena_adopt(onnx->arena, graph, (GDestroyNotify)tlu_graph_free); // new nodes use its names
    tlu_batch_trace(graph);
    Onnx__GraphProto *proto = onnx->model->graph;
    TluMaker *maker = tlu_maker_new(onnx->arena, proto);
    maker->prefix = "tluforge/batch";
    for (size_t i = 0; i < proto->n_node; i++)
        g_ptr_array_add(maker->nodes, proto->node[i]);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        for (uint32_t k = 0; node->message && node->outputs[0]->batching && k < node->input_count;
             k++)
            widen_operand(maker, graph, node, k);
    }
    tlu_maker_finish(maker, onnx->model);
    return tlu_onnx_prune(onnx->arena, proto, TLU_PRUNE_ALL, error);
}
