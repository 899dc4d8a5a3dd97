// Standard ops that have no table. Knowing them lets types and shapes pass, so that the sites after
// them are still found, and tells a harmless float tail from an op that might quantize.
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

static bool infer_top(TluGraph *graph, TluNode *node, GError **error) {
    if (node->output_count > 1 && node->outputs[1])
        node->outputs[1]->type = TLU_INT64;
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
    ROW("GlobalLpPool", infer_type),
    ROW("GridSample", infer_type),
    ROW("GRU", infer_type),
    ROW("LpPool", infer_type),
    ROW("LSTM", infer_type),
    ROW("ReduceL1", infer_type),
    ROW("ReduceL2", infer_type),
    ROW("ReduceLogSum", infer_type),
    ROW("ReduceLogSumExp", infer_type),
    ROW("ReduceSumSquare", infer_type),
    ROW("RNN", infer_type),
    ROW("RoiAlign", infer_type),
    ROW("TopK", infer_top),
    ROW("ArgMax", infer_indices),
    ROW("ArgMin", infer_indices),
    ROW("NonMaxSuppression", infer_indices),
    ROW("NonZero", infer_indices),
    {0},
};
