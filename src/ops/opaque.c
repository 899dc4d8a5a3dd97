// Standard ops that have no table. Knowing them lets types and shapes pass, so that the sites after
// them are still found, and tells a harmless float tail from an op that might quantize.
#include "src/ops/footprint.h"
#include "src/ops/operand.h"

static bool describe(TluNode *node, bool same_type, bool same_shape) {
    const TluValue *input = tlu_node_input(node, 0);
    if (input)
        tlu_value_describe(node->outputs[0], same_type ? input->type : TLU_INT64,
                           same_shape ? &input->shape : &TLU_UNKNOWN_SHAPE);
    return true;
}

static bool infer_alike(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                        G_GNUC_UNUSED GError **error) {
    return describe(node, true, true);
}

static bool infer_type(G_GNUC_UNUSED TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    return describe(node, true, false);
}

static bool infer_indices(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                          G_GNUC_UNUSED GError **error) {
    return describe(node, false, false);
}

// A shape that cannot be had is left unknown: the node has no table either way.
static bool infer_reduced(TluGraph *graph, TluNode *node, GError **error) {
    TluFootprint window;
    if (tlu_node_input(node, 0) && tlu_footprint_of(graph, node, &window, NULL))
        tlu_value_describe(node->outputs[0], TLU_TYPE_UNKNOWN, &window.output);
    return infer_type(graph, node, error);
}

static bool find_axis(const TluNode *node, int64_t absent, TluShape *shape, int *axis) {
    *shape = tlu_node_input(node, 0) ? node->inputs[0]->shape : TLU_UNKNOWN_SHAPE;
    return tlu_axis(tlu_node_int(node, "axis", absent), shape->rank, axis, NULL);
}

static bool infer_arg(TluGraph *graph, TluNode *node, GError **error) {
    TluShape shape;
    int axis;
    if (find_axis(node, 0, &shape, &axis)) {
        bool drops = !tlu_node_int(node, "keepdims", 1);
        shape.dims[axis] = 1;
        for (shape.rank -= drops; drops && axis < shape.rank; axis++)
            shape.dims[axis] = shape.dims[axis + 1];
        tlu_value_describe(node->outputs[0], TLU_INT64, &shape);
    }
    return infer_indices(graph, node, error);
}

static bool infer_top(TluGraph *graph, TluNode *node, GError **error) {
    TluShape shape;
    TluList count;
    int axis;
    if (!find_axis(node, -1, &shape, &axis))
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
