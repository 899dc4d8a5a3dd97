// The QOperator ops of ONNX and onnxruntime. Each is replaced by its QDQ form: its operands are
// dequantized, the float op is applied, and the result is quantized.
#include "src/ops/splice.h"

enum { NO_LIST = -2 }; // a value of `from_end` for an op that takes only a single number

// Reads a scale or a zero point. A list of them is reshaped to run along the axis that comes
// `from_end` axes before the last axis of the operand.
static TluValue *along(TluSplice *splice, uint32_t input, int from_end) {
    TluValue *constant = tlu_splice_constant(splice, input);
    int64_t count = constant ? constant->tensor->count : 1;
    if (count != 1 && from_end == NO_LIST)
        tlu_splice_refuse(splice, "its input '%s' is not a single number", constant->name);
    if (!constant || splice->error || (constant->shape.rank != 1 && count != 1))
        return constant;
    TluShape shape = tlu_shape_along(count == 1 ? 0 : MAX(from_end, 0) + 1, count);
    return tlu_splice_tensor(splice,
                             tlu_tensor_view(splice->graph->arena, constant->tensor, &shape));
}

static TluValue *scaled(TluSplice *splice, TluValue *integer, TluValue *scale, TluValue *zero) {
    if (zero && !tlu_type_is_integer(zero->type))
        tlu_splice_refuse(splice, "its zero point is not an integer");
    TluValue *x = tlu_splice_scaled(splice, integer, scale, zero, scale->type);
    if (tlu_shape_count(&integer->shape) >= 0 &&
        tlu_shape_count(&x->shape) != tlu_shape_count(&integer->shape))
        tlu_splice_fail(splice, TLU_BAD_INPUT,
                        "its scale or zero point does not fit '%s' of shape %s", integer->name,
                        tlu_shape_text(&integer->shape).text);
    return x;
}

// Dequantizes the operand whose integers, scale and zero point are the inputs from `first` on.
static TluValue *dequantized(TluSplice *splice, uint32_t first, int from_end) {
    if (!tlu_node_input(splice->origin, first) || !tlu_node_input(splice->origin, first + 1)) {
        tlu_splice_fail(splice, TLU_BAD_INPUT, "input %u or %u is missing", first, first + 1);
        return tlu_splice_number(splice, TLU_FLOAT32, 0);
    }
    TluValue *scale = along(splice, first + 1, from_end);
    return scaled(splice, tlu_node_input(splice->origin, first), scale,
                  along(splice, first + 2, from_end));
}

// The result has the type of its zero point, which follows input `scale`, or else of input `like`.
// This comes first, so that the output has a type even if the node is then refused.
static void set_result_type(const TluNode *node, uint32_t scale, uint32_t like) {
    const TluValue *typed =
        tlu_node_input(node, scale + 1) ? node->inputs[scale + 1] : tlu_node_input(node, like);
    if (typed && tlu_node_input(node, scale))
        node->outputs[0]->type = typed->type;
}

// Quantizes the result, whose scale and zero point are the inputs from `first` on.
static TluValue *quantized(TluSplice *splice, TluValue *x, uint32_t first) {
    TluValue *scale = along(splice, first, NO_LIST), *zero = along(splice, first + 1, NO_LIST);
    if (!zero && tlu_type_is_integer(splice->origin->outputs[0]->type))
        zero = tlu_splice_number(splice, splice->origin->outputs[0]->type, 0);
    return tlu_splice_op(splice, "QuantizeLinear", x, scale, zero);
}

// Moves the channels from the last axis to axis 1, or back, if the origin has them last.
static TluValue *transposed(TluSplice *splice, TluValue *x, bool to_front) {
    bool is_last = tlu_node_int(splice->origin, "channels_last", 0);
    return is_last ? tlu_splice_channels(splice, x, to_front) : x;
}

// Applies a float op, with those of the origin's attributes that the float op has too.
static TluValue *apply(TluSplice *splice, const char *op_type, TluValue *const *inputs,
                       uint32_t count) {
    const TluNode *origin = splice->origin;
    TluAttribute *attributes = tlu_new(splice->graph->arena, TluAttribute, origin->attribute_count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < origin->attribute_count; i++)
        if (!TLU_IS_ONE_OF(origin->attributes[i].name, "channels_last", "opset"))
            attributes[kept++] = origin->attributes[i];
    return tlu_splice(splice, op_type, .inputs = inputs, count, attributes, kept);
}

// The scale of a bias is the product of the operands' scales, and of QGemm's alpha.
static TluValue *bias_at(TluSplice *splice, uint32_t input) {
    TluValue *bias = tlu_node_input(splice->origin, input);
    double alpha = tlu_node_float(splice->origin, "alpha", 1);
    if (!bias)
        return NULL;
    TluValue *scale = tlu_splice_op(splice, "Mul", along(splice, 1, 0), along(splice, 4, 0));
    if (alpha != 1)
        scale = tlu_splice_op(splice, "Mul", scale, tlu_splice_number(splice, TLU_FLOAT32, alpha));
    return tlu_splice_scaled(splice, bias, scale, NULL, scale->type);
}

static TluValue *expand_conv(TluSplice *splice, const TluNode *node) {
    set_result_type(node, 6, 0);
    TluValue *x = transposed(splice, dequantized(splice, 0, NO_LIST), true);
    TluValue *weights = dequantized(splice, 3, node->inputs[3]->shape.rank - 1);
    x = apply(splice, "Conv", (TluValue *[]){x, weights, bias_at(splice, 8)}, 3);
    return quantized(splice, transposed(splice, x, false), 6);
}

static TluValue *expand_matmul(TluSplice *splice, const TluNode *node) {
    set_result_type(node, 6, 0);
    TluValue *a = dequantized(splice, 0, 1), *b = dequantized(splice, 3, 0);
    return quantized(splice, tlu_splice_op(splice, "MatMul", a, b), 6);
}

// With no scale for its result, a QGemm gives floats.
static TluValue *expand_gemm(TluSplice *splice, const TluNode *node) {
    set_result_type(node, 7, 0);
    if (tlu_node_input(node, 7) && !tlu_node_input(node, 8))
        return tlu_splice_refuse(splice, "its result has a scale but no zero point");
    TluValue *a = dequantized(splice, 0, NO_LIST);
    TluValue *b = dequantized(splice, 3, tlu_node_int(node, "transB", 0) != 0);
    TluValue *y = apply(splice, "Gemm", (TluValue *[]){a, b, bias_at(splice, 6)}, 3);
    return tlu_node_input(node, 7) ? quantized(splice, y, 7) : y;
}

// For most ops, QLinearX stands for X. The inputs are the condition, if X is Where, then three for
// each operand, and then the scale and zero point of the result.
static TluValue *expand_plain(TluSplice *splice, const TluNode *node) {
    uint32_t scale = node->op->max_inputs - 2, first = scale % 3, count = first;
    TluValue *operands[3] = {node->inputs[0]};
    set_result_type(node, scale, first);
    for (uint32_t i = first; i < scale; i += 3)
        operands[count++] = transposed(splice, dequantized(splice, i, NO_LIST), true);
    TluValue *y = apply(splice, node->op_type + strlen("QLinear"), operands, count);
    return quantized(splice, transposed(splice, y, false), scale);
}

// Before opset 13 a Softmax spans every axis from its own on. So if the node's opset and the
// model's lie on different sides of 13, only a Softmax along the last axis means the same in both.
static TluValue *expand_softmax(TluSplice *splice, const TluNode *node) {
    set_result_type(node, 3, 0);
    int64_t axis = tlu_node_int(node, "axis", -1);
    bool is_last = axis == -1 || axis == node->inputs[0]->shape.rank - 1;
    if (!is_last && (tlu_node_int(node, "opset", 13) < 13) != (splice->graph->opset < 13))
        return tlu_splice_refuse(splice, "Softmax has no table");
    TluValue *x = dequantized(splice, 0, NO_LIST);
    x = tlu_splice(splice, "Softmax", TLU_INPUTS(x),
                   TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", axis)));
    return quantized(splice, x, 3);
}

static TluValue *expand_concat(TluSplice *splice, const TluNode *node) {
    set_result_type(node, 0, 2);
    uint32_t count = node->input_count / 3;
    TluValue **parts = tlu_new(splice->graph->arena, TluValue *, count);
    for (uint32_t k = 0; k < count; k++)
        parts[k] = dequantized(splice, 2 + 3 * k, NO_LIST);
    return quantized(splice, apply(splice, "Concat", parts, count), 0);
}

// ConvInteger and MatMulInteger have operands of scale 1, and give the accumulator as their result.
static TluValue *expand_integer(TluSplice *splice, const TluNode *node) {
    bool is_conv = g_str_has_prefix(node->op_type, "Conv");
    int from_end[] = {is_conv ? NO_LIST : 1, is_conv ? node->inputs[1]->shape.rank - 1 : 0};
    TluValue *operands[2];
    node->outputs[0]->type = TLU_INT32;
    for (uint32_t k = 0; k < 2; k++)
        operands[k] = scaled(splice, node->inputs[k], tlu_splice_number(splice, TLU_FLOAT64, 1),
                             along(splice, k + 2, from_end[k]));
    TluValue *sum = apply(splice, is_conv ? "Conv" : "MatMul", operands, 2);
    sum->type = TLU_INT32;
    return sum;
}

static bool refuse_dynamic(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    return tlu_unsupported(
        error,
        "%s chooses its scale at run time, so a dynamically quantized model has no "
        "fixed tables; quantize the float model statically, as onnxruntime's quantize_static does",
        g_str_equal(node->op_type, "DynamicQuantizeLinear") ? node->op_type
                                                            : "like DynamicQuantizeLinear, it");
}

#define ROW(...) TLU_DIALECT(__VA_ARGS__, .role = TLU_ROLE_QOPERATOR)
#define MICROSOFT(name, ...) ROW("com.microsoft." name, __VA_ARGS__)
#define DYNAMIC(op_name)                                                                           \
    { .name = (op_name), .kind = TLU_OP_OPAQUE, .infer = refuse_dynamic, .role = TLU_ROLE_DYNAMIC }
#define SLIDING "auto_pad:s kernel_shape:I pads:I strides:I "
#define CONV SLIDING "dilations:I group:i "

const TluOp TLU_QOPERATOR_OPS[] = {
    ROW("ConvInteger", 2, 4, CONV, expand_integer),
    ROW("MatMulInteger", 2, 4, "", expand_integer),
    ROW("QLinearConv", 8, 9, CONV, expand_conv),
    ROW("QLinearMatMul", 8, 8, "", expand_matmul),
    MICROSOFT("QGemm", 6, 9, "alpha:f transA:i transB:i", expand_gemm),
    MICROSOFT("QLinearAdd", 2, 8, "", expand_plain),
    MICROSOFT("QLinearAveragePool", 2, 5, SLIDING "ceil_mode:i channels_last:i count_include_pad:i",
              expand_plain),
    MICROSOFT("QLinearConcat", 5, TLU_VARIADIC, "axis:i", expand_concat),
    MICROSOFT("QLinearConv", 8, 9, CONV "channels_last:i", expand_conv),
    MICROSOFT("QLinearGlobalAveragePool", 2, 5, "channels_last:i", expand_plain),
    MICROSOFT("QLinearLeakyRelu", 2, 5, "alpha:f", expand_plain),
    MICROSOFT("QLinearMul", 2, 8, "", expand_plain),
    MICROSOFT("QLinearReduceMean", 2, 5, "axes:I keepdims:i", expand_plain),
    MICROSOFT("QLinearSigmoid", 2, 5, "", expand_plain),
    MICROSOFT("QLinearSoftmax", 2, 5, "axis:i opset:i", expand_softmax),
    MICROSOFT("QLinearWhere", 9, 9, "", expand_plain),
    DYNAMIC("DynamicQuantizeLinear"),
    DYNAMIC("com.microsoft.DynamicQuantizeLSTM"),
    DYNAMIC("com.microsoft.DynamicQuantizeMatMul"),
    {0},
};
