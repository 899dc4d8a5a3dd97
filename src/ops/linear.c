// The shapes of products, pools and reductions. src/lower/ makes ops of the net from them.
#include <inttypes.h>

#include "src/net/product.h"
#include "src/ops/footprint.h"
#include "src/ops/operand.h"

static bool mismatch(const TluNode *node, uint32_t other, GError **error) {
    return tlu_bad_input(error, "'%s' of shape %s does not fit '%s' of shape %s",
                         node->inputs[other]->name,
                         tlu_shape_text(&node->inputs[other]->shape).text, node->inputs[0]->name,
                         tlu_shape_text(&node->inputs[0]->shape).text);
}

// ONNX has no products of narrow integers, but exporters write them, and mean them to widen.
static TluType product_type(const TluNode *node) {
    TluType type = node->inputs[0]->type;
    return tlu_type_is_integer(type) && tlu_type_bits(type) < 32 ? TLU_INT32 : type;
}

static bool infer_conv(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *input = &node->inputs[0]->shape, *weights = &node->inputs[1]->shape;
    const TluValue *bias = tlu_node_input(node, 2);
    int64_t groups = tlu_node_int(node, "group", 1);
    TluFootprint window;
    tlu_value_describe(node->outputs[0], product_type(node), &TLU_UNKNOWN_SHAPE);
    if (tlu_shape_count(weights) <= 0)
        return tlu_unsupported(error, "its weights are empty, or of unknown shape");
    if (!tlu_footprint_sliding(node, weights, &window, error))
        return false;
    if (groups < 1 || weights->dims[0] % groups != 0)
        return tlu_bad_input(error, "%" PRId64 " groups do not divide its weights %s", groups,
                             tlu_shape_text(weights).text);
    bool transposed = node->op->role == TLU_ROLE_CONV_TRANSPOSE;
    int64_t sides[2] = {weights->dims[0], weights->dims[1] * groups};
    if (input->rank > 0 && tlu_extents_disagree(input->dims[1], sides[!transposed]))
        return mismatch(node, 1, error);
    if (bias && tlu_extents_disagree(tlu_shape_count(&bias->shape), sides[transposed]))
        return mismatch(node, 2, error);
    window.output.dims[1] = sides[transposed];
    node->axes = window.mixed;
    tlu_value_describe(node->outputs[0], product_type(node), &window.output);
    return true;
}

static bool infer_gemm(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    TluShape a = node->inputs[0]->shape, b = node->inputs[1]->shape;
    const TluValue *bias = tlu_node_input(node, 2);
    int flip_a = tlu_node_int(node, "transA", 0) != 0,
        flip_b = tlu_node_int(node, "transB", 0) != 0;
    a = a.rank < 0 ? tlu_shape_filled(2, TLU_UNKNOWN) : a;
    b = b.rank < 0 ? tlu_shape_filled(2, TLU_UNKNOWN) : b;
    if (a.rank != 2 || b.rank != 2 || tlu_extents_disagree(a.dims[!flip_a], b.dims[flip_b]))
        return mismatch(node, 1, error);
    TluShape output = {2, {a.dims[flip_a], b.dims[!flip_b]}}, biased = output;
    if (bias && bias->shape.rank >= 0 &&
        (!tlu_shape_broadcast(&biased, &bias->shape) || biased.rank != 2 ||
         tlu_extents_disagree(biased.dims[0], output.dims[0]) ||
         tlu_extents_disagree(biased.dims[1], output.dims[1])))
        return mismatch(node, 2, error);
    tlu_value_describe(node->outputs[0], product_type(node), &biased);
    return true;
}

static bool infer_matmul(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    TluShape output = node->inputs[0]->shape;
    if (!tlu_matmul_shape(&output, &node->inputs[1]->shape))
        return mismatch(node, 1, error);
    tlu_value_describe(node->outputs[0], product_type(node), &output);
    return true;
}

static bool infer_pool(TluGraph *graph, TluNode *node, GError **error) {
    TluFootprint window;
    tlu_value_describe(node->outputs[0], node->inputs[0]->type, &TLU_UNKNOWN_SHAPE);
    if (!tlu_footprint_of(graph, node, &window, error))
        return false;
    tlu_value_describe(node->outputs[0], node->inputs[0]->type, &window.output);
    node->axes = window.mixed;
    return window.taps != 0 || tlu_unsupported(error, "it reduces an empty axis");
}

#define ROW(name, least, most, attributes, infer, purpose)                                         \
    { name, TLU_OP_LINEAR, least, most, attributes, infer, .role = TLU_ROLE_##purpose }

const TluOp TLU_LINEAR_OPS[] = {
    ROW("Conv", 2, 3, TLU_SLIDING "group:i", infer_conv, CONV),
    ROW("ConvTranspose", 2, 3, TLU_SLIDING "group:i output_padding:I output_shape:I", infer_conv,
        CONV_TRANSPOSE),
    ROW("Gemm", 2, 3, "alpha:f beta:f transA:i transB:i", infer_gemm, GEMM),
    ROW("MatMul", 2, 2, "", infer_matmul, MATMUL),
    ROW("AveragePool", 1, 1, TLU_SLIDING "ceil_mode:i count_include_pad:i", infer_pool, MEAN),
    ROW("MaxPool", 1, 1, TLU_SLIDING "ceil_mode:i storage_order:i", infer_pool, MAX),
    ROW("GlobalAveragePool", 1, 1, "", infer_pool, MEAN),
    ROW("GlobalMaxPool", 1, 1, "", infer_pool, MAX),
    ROW("ReduceMax", 1, 2, TLU_REDUCING, infer_pool, MAX),
    ROW("ReduceMean", 1, 2, TLU_REDUCING, infer_pool, MEAN),
    ROW("ReduceMin", 1, 2, TLU_REDUCING, infer_pool, MIN),
    ROW("ReduceProd", 1, 2, TLU_REDUCING, infer_pool, PRODUCT),
    ROW("ReduceSum", 1, 2, TLU_REDUCING, infer_pool, SUM),
    {0},
};

const TluOp TLU_SUM_POOL = ROW("SumPool", 1, 1, TLU_SLIDING "count_include_pad:i", infer_pool, SUM);
