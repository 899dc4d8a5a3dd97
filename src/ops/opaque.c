// Standard ops that have no table. Inferring their types and shapes lets the sites after them be
// found. Knowing them also tells a harmless float tail from an unknown op, which might quantize.
#include "src/ops/footprint.h"
#include "src/ops/operand.h"

// The result has the type of the first input.
static bool infer_type(G_GNUC_UNUSED TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    if (tlu_node_input(node, 0))
        tlu_value_describe(node->outputs[0], node->inputs[0]->type, &TLU_UNKNOWN_SHAPE);
    return true;
}

// It has the shape of that input too.
static bool infer_alike(TluGraph *graph, TluNode *node, GError **error) {
    tlu_value_describe(node->outputs[0], TLU_TYPE_UNKNOWN, tlu_operand_shape(node, 0));
    return infer_type(graph, node, error);
}

static bool infer_indices(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                          G_GNUC_UNUSED GError **error) {
    if (tlu_node_input(node, 0))
        node->outputs[0]->type = TLU_INT64;
    return true;
}

// A shape that cannot be inferred is left unknown, since the node has no table either way.
static bool infer_reduced(TluGraph *graph, TluNode *node, GError **error) {
    TluFootprint footprint;
    if (tlu_node_input(node, 0) && tlu_footprint_of(graph, node, &footprint, NULL))
        tlu_value_describe(node->outputs[0], TLU_TYPE_UNKNOWN, &footprint.output);
    return infer_type(graph, node, error);
}

static bool infer_arg(TluGraph *graph, TluNode *node, GError **error) {
    TluShape shape = *tlu_operand_shape(node, 0);
    int axis;
    if (tlu_axis(tlu_node_int(node, "axis", 0), shape.rank, &axis, NULL)) {
        bool drops = !tlu_node_int(node, "keepdims", 1);
        shape.dims[axis] = 1;
        for (shape.rank -= drops; drops && axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis + 1];
        tlu_value_describe(node->outputs[0], TLU_INT64, &shape);
    }
    return infer_indices(graph, node, error);
}

static bool infer_top(TluGraph *graph, TluNode *node, GError **error) {
    TluShape shape = *tlu_operand_shape(node, 0);
    TluList count;
    int axis;
    if (!tlu_axis(tlu_node_int(node, "axis", -1), shape.rank, &axis, NULL))
        shape = TLU_UNKNOWN_SHAPE;
    else
        shape.dims[axis] = tlu_operand_list(graph, node, "k", 1, &count, NULL) && count.count == 1
                               ? MAX(count.at[0], TLU_UNKNOWN)
                               : TLU_UNKNOWN;
    for (uint32_t i = 0; i < MIN(node->output_count, 2); i++)
        if (node->outputs[i])
            tlu_value_describe(node->outputs[i], i ? TLU_INT64 : TLU_TYPE_UNKNOWN, &shape);
    return infer_type(graph, node, error);
}

#define ROW(op_name, function)                                                                     \
    { .name = (op_name), .kind = TLU_OP_OPAQUE, .infer = (function) }

const TluOp TLU_OPAQUE_OPS[] = {
    ROW("CumProd", infer_alike),
    ROW("CumSum", infer_alike),
    ROW("GroupNormalization", infer_alike),
    ROW("Hardmax", infer_alike),
    ROW("InstanceNormalization", infer_alike),
    ROW("LayerNormalization", infer_alike),
    ROW("LogSoftmax", infer_alike),
    ROW("LpNormalization", infer_alike),
    ROW("LRN", infer_alike),
    ROW("MeanVarianceNormalization", infer_alike),
    ROW("RMSNormalization", infer_alike),
    ROW("RotaryEmbedding", infer_alike),
    ROW("ScatterElements", infer_alike),
    ROW("ScatterND", infer_alike),
    ROW("Softmax", infer_alike),
    ROW("Trilu", infer_alike),
    ROW("Attention", infer_type),
    ROW("Einsum", infer_type),
    ROW("GlobalLpPool", infer_reduced),
    ROW("GridSample", infer_type),
    ROW("GRU", infer_type),
    ROW("LpPool", infer_reduced),
    ROW("LSTM", infer_type),
    ROW("ReduceL1", infer_reduced),
    ROW("ReduceL2", infer_reduced),
    ROW("ReduceLogSum", infer_reduced),
    ROW("ReduceLogSumExp", infer_reduced),
    ROW("ReduceSumSquare", infer_reduced),
    ROW("RNN", infer_type),
    ROW("RoiAlign", infer_type),
    ROW("TopK", infer_top),
    ROW("ArgMax", infer_arg),
    ROW("ArgMin", infer_arg),
    ROW("NonMaxSuppression", infer_indices),
    ROW("NonZero", infer_indices),
    {0},
};
