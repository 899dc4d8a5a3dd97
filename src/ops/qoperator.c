// The QOperator ops of ONNX and onnxruntime. Each means its QDQ expansion: its operands are
// dequantized, the float op is applied, and the result is quantized.
#include <string.h>

#include "src/ops/splice.h"

static TluValue *input_at(const TluSplice *splice, uint32_t number) {
    return tlu_node_input(splice->origin, number);
}

enum { NO_LIST = -2 }; // for `from_end`, where the op takes a single number

// A list of scales or zero points runs along the axis that is `from_end` before the operand's last.
static TluValue *along(TluSplice *splice, uint32_t input, int from_end) {
    TluValue *constant = tlu_splice_constant(splice, input);
    if (constant && constant->tensor->count != 1 && from_end == NO_LIST)
        tlu_splice_fail(splice, TLU_UNSUPPORTED, "its input '%s' is not a single number",
                        constant->name);
    if (!constant || (constant->shape.rank != 1 && constant->tensor->count != 1))
        return constant;
    TluShape shape = tlu_shape_filled(constant->tensor->count == 1 ? 0 : MAX(from_end, 0) + 1, 1);
    shape.dims[0] = constant->tensor->count;
    return tlu_splice_reshaped(splice, constant, &shape);
}

static TluValue *scaled(TluSplice *splice, TluValue *integer, TluValue *scale, TluValue *zero) {
    if (zero && !tlu_type_is_integer(zero->type))
        tlu_splice_fail(splice, TLU_UNSUPPORTED, "its zero point is no integer");
    TluValue *x = tlu_splice_scaled(splice, integer, scale, zero, scale->type);
    if (tlu_shape_count(&integer->shape) >= 0 &&
        tlu_shape_count(&x->shape) != tlu_shape_count(&integer->shape))
        tlu_splice_fail(splice, TLU_BAD_INPUT,
                        "its scale or zero point does not fit '%s' of shape %s", integer->name,
                        tlu_shape_text(&integer->shape).text);
    return x;
}

// The operand whose integers, scale and zero point are the inputs from `first` on.
static TluValue *dequantized(TluSplice *splice, uint32_t first, int from_end) {
    if (!input_at(splice, first) || !input_at(splice, first + 1)) {
        tlu_splice_fail(splice, TLU_BAD_INPUT, "input %u or %u is missing", first, first + 1);
        return tlu_splice_number(splice, TLU_FLOAT32, 0);
    }
    TluValue *scale = along(splice, first + 1, from_end);
    return scaled(splice, input_at(splice, first), scale, along(splice, first + 2, from_end));
}

// The result has the type of its zero point, which is the input after `scale`, or else `like`'s.
static TluSplice start(TluGraph *graph, TluNode *node, uint32_t scale, uint32_t like) {
    const TluValue *typed =
        tlu_node_input(node, scale + 1) ? node->inputs[scale + 1] : tlu_node_input(node, like);
    if (typed && tlu_node_input(node, scale))
        node->outputs[0]->type = typed->type;
    return (TluSplice){.graph = graph, .origin = node};
}

static bool finish(TluSplice *splice, TluValue *x, uint32_t scale, GError **error) {
    TluValue *step = along(splice, scale, NO_LIST), *zero = along(splice, scale + 1, NO_LIST);
    if (!zero && tlu_type_is_integer(splice->origin->outputs[0]->type))
        zero = tlu_splice_number(splice, splice->origin->outputs[0]->type, 0);
    return tlu_splice_end(splice, tlu_splice_op(splice, "QuantizeLinear", x, step, zero), error);
}

// Moves the channels from the last axis to axis 1, or back, if the origin has them last.
static TluValue *transposed(TluSplice *splice, TluValue *x, bool to_front) {
    int rank = x->shape.rank;
    if (splice->error || !tlu_node_int(splice->origin, "channels_last", 0))
        return x;
    if (rank < 2) {
        tlu_error_set(&splice->error, TLU_UNSUPPORTED, "the rank of its input is unknown");
        return x;
    }
    TluTensor *perm = tlu_tensor_new(splice->graph->arena, TLU_INT64, &(TluShape){1, {rank}});
    for (int axis = 1; axis < rank; axis++)
        ((int64_t *)perm->data)[axis] = 1 + (axis - 1 + (to_front ? rank - 2 : 1)) % (rank - 1);
    TluAttribute attribute = {"perm", TLU_ATTRIBUTE_INTS, .tensor = perm};
    return tlu_splice(splice, (TluStencil){"Transpose", TLU_INPUTS(x), TLU_ATTRIBUTE(attribute)});
}

// The float op, with the origin's attributes.
static TluValue *apply(TluSplice *splice, TluStencil stencil) {
    const TluNode *origin = splice->origin;
    TluAttribute *attributes = tlu_new(splice->graph->arena, TluAttribute, origin->attribute_count);
    for (const TluAttribute *it = origin->attributes;
         it < origin->attributes + origin->attribute_count; it++)
        if (!g_str_equal(it->name, "channels_last") && !g_str_equal(it->name, "opset"))
            attributes[stencil.attribute_count++] = *it;
    stencil.attributes = attributes;
    return tlu_splice(splice, stencil);
}

static const char *float_op(const TluNode *node) {
    return node->op_type + strlen("QLinear");
}

// A bias is in steps of the product of the scales at `a` and `b`.
static TluValue *bias_at(TluSplice *splice, uint32_t input, uint32_t a, uint32_t b) {
    if (!input_at(splice, input))
        return NULL;
    TluValue *scale = tlu_splice_op(splice, "Mul", along(splice, a, 0), along(splice, b, 0));
    if (tlu_node_float(splice->origin, "alpha", 1) != 1) // QGemm scales its bias with the rest
        scale = tlu_splice_op(
            splice, "Mul", scale,
            tlu_splice_number(splice, TLU_FLOAT32, tlu_node_float(splice->origin, "alpha", 1)));
    return tlu_splice_scaled(splice, input_at(splice, input), scale, NULL, scale->type);
}

static bool expand_conv(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 6, 0);
    TluValue *x = transposed(&splice, dequantized(&splice, 0, NO_LIST), true);
    TluValue *weights = dequantized(&splice, 3, node->inputs[3]->shape.rank - 1);
    TluValue *bias = bias_at(&splice, 8, 1, 4);
    x = apply(&splice, (TluStencil){"Conv", TLU_INPUTS(x, weights, bias)});
    return finish(&splice, transposed(&splice, x, false), 6, error);
}

static bool expand_matmul(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 6, 0);
    TluValue *a = dequantized(&splice, 0, 1), *b = dequantized(&splice, 3, 0);
    return finish(&splice, tlu_splice_op(&splice, "MatMul", a, b), 6, error);
}

// With no scale for its result, a QGemm gives floats.
static bool expand_gemm(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 7, 0);
    if (tlu_node_input(node, 7) && !tlu_node_input(node, 8))
        return tlu_unsupported(error, "its result has a scale but no zero point");
    TluValue *a = dequantized(&splice, 0, NO_LIST);
    TluValue *b = dequantized(&splice, 3, tlu_node_int(node, "transB", 0) != 0);
    TluValue *bias = bias_at(&splice, 6, 1, 4);
    TluValue *y = apply(&splice, (TluStencil){"Gemm", TLU_INPUTS(a, b, bias)});
    return tlu_node_input(node, 7) ? finish(&splice, y, 7, error)
                                   : tlu_splice_end(&splice, y, error);
}

static bool expand_unary(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 3, 0);
    TluValue *x = transposed(&splice, dequantized(&splice, 0, NO_LIST), true);
    x = apply(&splice, (TluStencil){float_op(node), TLU_INPUTS(x)});
    return finish(&splice, transposed(&splice, x, false), 3, error);
}

// Before opset 13 a Softmax spans every axis from its own on, so opsets agree only on the last.
static bool expand_softmax(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 3, 0);
    int64_t axis = tlu_node_int(node, "axis", -1);
    bool is_last = axis == -1 || axis == node->inputs[0]->shape.rank - 1;
    if (!is_last && (tlu_node_int(node, "opset", 13) < 13) != (graph->opset < 13))
        return tlu_unsupported(error, "Softmax has no table");
    TluValue *x = dequantized(&splice, 0, NO_LIST);
    x = tlu_splice(&splice, (TluStencil){"Softmax", TLU_INPUTS(x),
                                         TLU_ATTRIBUTE(tlu_splice_int(&splice, "axis", axis))});
    return finish(&splice, x, 3, error);
}

static bool expand_binary(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 6, 0);
    TluValue *a = dequantized(&splice, 0, NO_LIST), *b = dequantized(&splice, 3, NO_LIST);
    return finish(&splice, tlu_splice_op(&splice, float_op(node), a, b), 6, error);
}

static bool expand_where(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 7, 1);
    TluValue *yes = dequantized(&splice, 1, NO_LIST), *no = dequantized(&splice, 4, NO_LIST);
    return finish(&splice, tlu_splice_op(&splice, "Where", node->inputs[0], yes, no), 7, error);
}

static bool expand_concat(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = start(graph, node, 0, 2);
    uint32_t count = node->input_count / 3;
    TluValue **parts = tlu_new(graph->arena, TluValue *, count);
    for (uint32_t k = 0; k < count; k++)
        parts[k] = dequantized(&splice, 2 + 3 * k, NO_LIST);
    return finish(&splice, apply(&splice, (TluStencil){"Concat", .inputs = parts, count}), 0,
                  error);
}

// ConvInteger and MatMulInteger: the same at a scale of 1, and with the accumulator as the result.
static bool expand_integer(TluGraph *graph, TluNode *node, GError **error) {
    TluSplice splice = {.graph = graph, .origin = node};
    bool is_conv = g_str_has_prefix(node->op_type, "Conv");
    int from_end[] = {is_conv ? NO_LIST : 1, is_conv ? node->inputs[1]->shape.rank - 1 : 0};
    TluValue *operands[2];
    node->outputs[0]->type = TLU_INT32;
    for (uint32_t k = 0; k < 2; k++)
        operands[k] = scaled(&splice, node->inputs[k], tlu_splice_number(&splice, TLU_FLOAT64, 1),
                             along(&splice, k + 2, from_end[k]));
    TluValue *sum =
        apply(&splice, (TluStencil){is_conv ? "Conv" : "MatMul", .inputs = operands, 2});
    sum->type = TLU_INT32;
    return tlu_splice_end(&splice, sum, error);
}

static bool refuse_dynamic(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    return tlu_unsupported(
        error,
        "%s chooses its scale at run time, so a dynamically quantized model has no "
        "fixed tables; quantize the float model statically, as onnxruntime's quantize_static does",
        g_str_equal(node->op_type, "DynamicQuantizeLinear") ? node->op_type
                                                            : "like DynamicQuantizeLinear, it");
}

#define ROW(name, least, most, attributes, expand)                                                 \
    { name, TLU_OP_DIALECT, least, most, attributes, .infer = (expand), .role = TLU_ROLE_QOPERATOR }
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
    MICROSOFT("QLinearAdd", 2, 8, "", expand_binary),
    MICROSOFT("QLinearAveragePool", 2, 5, SLIDING "ceil_mode:i channels_last:i count_include_pad:i",
              expand_unary),
    MICROSOFT("QLinearConcat", 5, TLU_VARIADIC, "axis:i", expand_concat),
    MICROSOFT("QLinearConv", 8, 9, CONV "channels_last:i", expand_conv),
    MICROSOFT("QLinearGlobalAveragePool", 2, 5, "channels_last:i", expand_unary),
    MICROSOFT("QLinearLeakyRelu", 2, 5, "alpha:f", expand_unary),
    MICROSOFT("QLinearMul", 2, 8, "", expand_binary),
    MICROSOFT("QLinearReduceMean", 2, 5, "axes:I keepdims:i", expand_unary),
    MICROSOFT("QLinearSigmoid", 2, 5, "", expand_unary),
    MICROSOFT("QLinearSoftmax", 2, 5, "axis:i opset:i", expand_softmax),
    MICROSOFT("QLinearWhere", 9, 9, "", expand_where),
    DYNAMIC("DynamicQuantizeLinear"),
    DYNAMIC("com.microsoft.DynamicQuantizeLSTM"),
    DYNAMIC("com.microsoft.DynamicQuantizeMatMul"),
    {0},
};
