// Standard ops that have no table. Inferring their types and shapes lets the sites after them be
// found. Knowing them also tells a harmless float tail from an unknown op, which might quantize.
#include "src/ops/footprint.h"
#include "src/ops/operand.h"

// The axes that the node works along. They are all, if its input lacks the axis or is unknown.
static TluAxes working_axes(TluGraph *graph, const TluNode *node) {
    TluAlong along = node->op->along;
    bool flattens = along == TLU_ALONG_SOFTMAX && graph->opset < 13;
    bool takes_rest = along == TLU_ALONG_FIXED || along == TLU_ALONG_REST || flattens;
    int rank = tlu_operand_shape(node, 0)->rank, axis = flattens ? 1 : node->op->axis;
    TluList given = {1, {along >= TLU_ALONG_AXIS ? tlu_node_int(node, "axis", axis) : axis}};
    if (along == TLU_ALONG_ANY ||
        (along == TLU_ALONG_INPUT && !tlu_operand_list(graph, node, NULL, 1, &given, NULL)) ||
        given.count != 1 || !tlu_axis(given.at[0], rank, &axis, NULL))
        return TLU_ALL_AXES;
    return takes_rest ? TLU_AXIS(rank) - TLU_AXIS(axis) : TLU_AXIS(axis);
}

// The result has the type of the first input.
static bool infer_type(G_GNUC_UNUSED TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    if (tlu_node_input(node, 0))
        tlu_value_describe(node->outputs[0], node->inputs[0]->type, &TLU_UNKNOWN_SHAPE);
    return true;
}

// It has the shape of that input too.
static bool infer_alike(TluGraph *graph, TluNode *node, GError **error) {
    node->axes = working_axes(graph, node);
    tlu_value_describe(node->outputs[0], TLU_TYPE_UNKNOWN, tlu_operand_shape(node, 0));
    return infer_type(graph, node, error);
}

static bool infer_indices(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                          G_GNUC_UNUSED GError **error) {
    if (tlu_node_input(node, 0))
        node->outputs[0]->type = TLU_INT64;
    return true;
}

static bool infer_one_hot(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                          G_GNUC_UNUSED GError **error) {
    if (tlu_node_input(node, 2))
        tlu_value_describe(node->outputs[0], node->inputs[2]->type, &TLU_UNKNOWN_SHAPE);
    return true;
}

// A shape that cannot be inferred is left unknown, since the node has no table either way.
static bool infer_reduced(TluGraph *graph, TluNode *node, GError **error) {
    TluFootprint footprint;
    if (tlu_node_input(node, 0) && tlu_footprint_of(graph, node, &footprint, NULL)) {
        node->axes = footprint.mixed;
        tlu_value_describe(node->outputs[0], TLU_TYPE_UNKNOWN, &footprint.output);
    }
    return infer_type(graph, node, error);
}

static bool infer_arg(TluGraph *graph, TluNode *node, GError **error) {
    node->axes = working_axes(graph, node);
    TluShape shape = tlu_shape_reduced(tlu_operand_shape(node, 0), node->axes,
                                       tlu_node_int(node, "keepdims", 1));
    if (node->axes != TLU_ALL_AXES)
        tlu_value_describe(node->outputs[0], TLU_INT64, &shape);
    return infer_indices(graph, node, error);
}

static bool infer_top(TluGraph *graph, TluNode *node, GError **error) {
    node->axes = working_axes(graph, node);
    TluShape shape = node->axes == TLU_ALL_AXES ? TLU_UNKNOWN_SHAPE : node->inputs[0]->shape;
    TluList k;
    bool is_known = tlu_operand_list(graph, node, "k", 1, &k, NULL) && k.count == 1;
    shape.dims[__builtin_ctz(node->axes)] = is_known ? MAX(k.at[0], TLU_UNKNOWN) : TLU_UNKNOWN;
    for (uint32_t i = 0; i < MIN(node->output_count, 2); i++)
        if (node->outputs[i])
            tlu_value_describe(node->outputs[i], i ? TLU_INT64 : TLU_TYPE_UNKNOWN, &shape);
    return infer_type(graph, node, error);
}

#define ROW(op_name, ...)                                                                          \
    { .name = (op_name), .kind = TLU_OP_OPAQUE, .infer = __VA_ARGS__ }
#define ALONG(which, first) .along = TLU_ALONG_##which, .axis = (first)

const TluOp TLU_OPAQUE_OPS[] = {
    ROW("CumProd", infer_alike, ALONG(INPUT, 0)),
    ROW("CumSum", infer_alike, ALONG(INPUT, 0)),
    ROW("GroupNormalization", infer_alike, ALONG(FIXED, 1)),
    ROW("Hardmax", infer_alike, ALONG(SOFTMAX, -1)),
    ROW("InstanceNormalization", infer_alike, ALONG(FIXED, 1)),
    ROW("LayerNormalization", infer_alike, ALONG(REST, -1)),
    ROW("LogSoftmax", infer_alike, ALONG(SOFTMAX, -1)),
    ROW("LpNormalization", infer_alike, ALONG(AXIS, -1)),
    ROW("LRN", infer_alike, ALONG(FIXED, 1)),
    ROW("MeanVarianceNormalization", infer_alike),
    ROW("RMSNormalization", infer_alike, ALONG(REST, -1)),
    ROW("RotaryEmbedding", infer_alike, ALONG(FIXED, 1)),
    ROW("ScatterElements", infer_alike),
    ROW("ScatterND", infer_alike),
    ROW("Softmax", infer_alike, ALONG(SOFTMAX, -1)),
    ROW("Trilu", infer_alike, ALONG(FIXED, -2)),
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
    ROW("TopK", infer_top, ALONG(AXIS, -1)),
    ROW("ArgMax", infer_arg, ALONG(AXIS, 0)),
    ROW("ArgMin", infer_arg, ALONG(AXIS, 0)),
    ROW("OneHot", infer_one_hot),
    ROW("NonMaxSuppression", infer_indices),
    ROW("NonZero", infer_indices),
    {0},
};
