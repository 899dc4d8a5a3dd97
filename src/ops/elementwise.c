// The elementwise ops of the ONNX standard. docs/specification.md gives the same formulas.
#include <math.h>

#include "src/ops/lower.h"
#include "src/ops/operand.h"

static TluRef number(const TluLowering *at, double value) {
    return tlu_emit_literal(at->builder, value);
}

static TluRef attribute(const TluLowering *at, const char *name, float absent) {
    return number(at, tlu_node_float(at->node, name, absent));
}

static TluRef op1(const TluLowering *at, TluPrimitive op, TluRef a) {
    return tlu_emit1(at->builder, op, a);
}

static TluRef op2(const TluLowering *at, TluPrimitive op, TluRef a, TluRef b) {
    return tlu_emit2(at->builder, op, a, b);
}

static TluRef with(const TluLowering *at, TluPrimitive op, TluRef a, double b) {
    return tlu_emit_with(at->builder, op, a, b);
}

// Emits `a < b ? yes : no`. Rounding each branch to the output's type does not change the result,
// and lets the kernels compute the branches in float32.
static TluRef if_less(const TluLowering *at, TluRef a, TluRef b, TluRef yes, TluRef no) {
    TluType type = at->node->outputs[0]->type;
    TluPrecision precision =
        tlu_type_is_float(type) && !at->is_wide ? tlu_type_precision(type) : TLU_F64;
    no = tlu_emit_round(at->builder, no, precision);
    yes = tlu_emit_round(at->builder, yes, precision);
    return tlu_emit_select(at->builder, op2(at, TLU_LESS, a, b), yes, no);
}

// Emits `x < 0 ? yes : no`, where x is the first input.
static TluRef if_negative(const TluLowering *at, TluRef yes, TluRef no) {
    return if_less(at, at->args[0], number(at, 0), yes, no);
}

static TluRef unary(const TluLowering *at) {
    return op1(at, at->node->op->primitive, at->args[0]);
}

static TluRef chained(const TluLowering *at) {
    TluRef result = at->args[0];
    for (uint32_t i = 1; i < at->node->input_count; i++)
        result = op2(at, at->node->op->primitive, result, at->args[i]);
    return result;
}

static TluRef mirrored(const TluLowering *at) {
    return op2(at, at->node->op->primitive, at->args[1], at->args[0]);
}

static TluRef mean(const TluLowering *at) {
    return with(at, TLU_DIV, chained(at), at->node->input_count);
}

static TluRef reciprocal(const TluLowering *at) {
    return op2(at, TLU_DIV, number(at, 1), at->args[0]);
}

static TluRef power(const TluLowering *at) {
    double exponent;
    bool square = tlu_builder_literal(at->builder, at->args[1], &exponent) && exponent == 2;
    return square ? op2(at, TLU_MUL, at->args[0], at->args[0]) : chained(at);
}

static TluRef modulo(const TluLowering *at) {
    TluRef divisor = at->args[1], rest = op2(at, TLU_FMOD, at->args[0], divisor);
    if (tlu_node_int(at->node, "fmod", 0))
        return rest;
    TluRef zero = number(at, 0), wrapped = op2(at, TLU_ADD, rest, divisor);
    TluRef by_positive = if_less(at, rest, zero, wrapped, rest);
    return if_less(at, divisor, zero, if_less(at, zero, rest, wrapped, rest), by_positive);
}

static TluRef sign(const TluLowering *at) {
    TluRef x = at->args[0], zero = number(at, 0), is_negative = op2(at, TLU_LESS, x, zero);
    TluRef value = op2(at, TLU_SUB, op2(at, TLU_LESS, zero, x), is_negative);
    return op2(at, TLU_GUARD, value, x);
}

static TluRef clip(const TluLowering *at) {
    const TluNode *node = at->node;
    TluRef lo = tlu_node_input(node, 1) ? at->args[1] : attribute(at, "min", -INFINITY);
    TluRef hi = tlu_node_input(node, 2) ? at->args[2] : attribute(at, "max", INFINITY);
    return op2(at, TLU_MIN, op2(at, TLU_MAX, at->args[0], lo), hi);
}

static TluRef where(const TluLowering *at) {
    return tlu_emit_select(at->builder, at->args[0], at->args[1], at->args[2]);
}

static TluRef negated(const TluLowering *at) {
    return with(at, TLU_EQUAL, chained(at), 0);
}

static TluRef is_nan(const TluLowering *at) {
    return with(at, TLU_EQUAL, op2(at, TLU_EQUAL, at->args[0], at->args[0]), 0);
}

static TluRef is_inf(const TluLowering *at) {
    TluRef found = number(at, 0);
    if (tlu_node_int(at->node, "detect_positive", 1))
        found = with(at, TLU_EQUAL, at->args[0], INFINITY);
    if (tlu_node_int(at->node, "detect_negative", 1))
        found = op2(at, TLU_MAX, found, with(at, TLU_EQUAL, at->args[0], -INFINITY));
    return found;
}

static TluRef bitwise_not(const TluLowering *at) {
    TluType type = at->node->outputs[0]->type;
    double all_ones = tlu_type_is_signed(type) ? -1 : ldexp(1, tlu_type_bits(type)) - 1;
    return op2(at, TLU_SUB, number(at, all_ones), at->args[0]);
}

static TluRef bit_shift(const TluLowering *at) {
    TluRef bits = with(at, TLU_MIN, with(at, TLU_AT_LEAST, at->args[1], 0), 64);
    if (g_str_equal(tlu_node_text(at->node, "direction", "LEFT"), "LEFT"))
        return op2(at, TLU_SCALE, at->args[0], bits);
    return op1(at, TLU_FLOOR, op2(at, TLU_SCALE, at->args[0], op1(at, TLU_NEG, bits)));
}

static TluRef relu(const TluLowering *at) {
    return with(at, TLU_MAX, at->args[0], 0);
}

static TluRef leaky_relu(const TluLowering *at) {
    TluRef x = at->args[0];
    TluRef slope = at->node->input_count > 1 ? at->args[1] : attribute(at, "alpha", 0.01F);
    return if_negative(at, op2(at, TLU_MUL, x, slope), x);
}

static TluRef thresholded_relu(const TluLowering *at) {
    TluRef zero = number(at, 0);
    return if_less(at, attribute(at, "alpha", 1), at->args[0], at->args[0], zero);
}

static TluRef shrink(const TluLowering *at) {
    TluRef x = at->args[0], bias = attribute(at, "bias", 0), lambda = attribute(at, "lambd", 0.5F);
    TluRef zero = number(at, 0), rest = if_less(at, lambda, x, op2(at, TLU_SUB, x, bias), zero);
    TluRef raised = op2(at, TLU_ADD, x, bias);
    return if_less(at, x, op1(at, TLU_NEG, lambda), raised, rest);
}

static TluRef scaled_expm1(const TluLowering *at, TluRef x, float alpha) {
    TluRef factor = attribute(at, "alpha", alpha);
    return op2(at, TLU_MUL, op1(at, TLU_EXPM1, x), factor);
}

static TluRef elu(const TluLowering *at) {
    return if_negative(at, scaled_expm1(at, at->args[0], 1), at->args[0]);
}

static TluRef selu(const TluLowering *at) {
    TluRef x = at->args[0], gamma = attribute(at, "gamma", 1.05070102214813232421875F);
    TluRef negative = op2(at, TLU_MUL, scaled_expm1(at, x, 1.67326319217681884765625F), gamma);
    return if_negative(at, negative, op2(at, TLU_MUL, x, gamma));
}

static TluRef celu(const TluLowering *at) {
    TluRef x = at->args[0], scaled = op2(at, TLU_DIV, x, attribute(at, "alpha", 1));
    return if_negative(at, scaled_expm1(at, scaled, 1), x);
}

static TluRef sigmoid_of(const TluLowering *at, TluRef x) {
    TluRef denominator = with(at, TLU_ADD, op1(at, TLU_EXP, op1(at, TLU_NEG, x)), 1);
    return op2(at, TLU_DIV, number(at, 1), denominator);
}

static TluRef sigmoid(const TluLowering *at) {
    return sigmoid_of(at, at->args[0]);
}

// SwiGLU and GeGLU multiply an activation by their second input.
static TluRef gated(const TluLowering *at, TluRef activation) {
    return at->node->input_count > 1 ? op2(at, TLU_MUL, activation, at->args[1]) : activation;
}

static TluRef swish(const TluLowering *at) {
    TluRef x = at->args[0], scaled = op2(at, TLU_MUL, x, attribute(at, "alpha", 1));
    return gated(at, op2(at, TLU_MUL, x, sigmoid_of(at, scaled)));
}

static TluRef unit_clamp(const TluLowering *at, TluRef x) {
    return with(at, TLU_MAX, with(at, TLU_MIN, x, 1), 0);
}

static TluRef hard_sigmoid(const TluLowering *at) {
    TluRef scaled = op2(at, TLU_MUL, at->args[0], attribute(at, "alpha", 0.2F));
    return unit_clamp(at, op2(at, TLU_ADD, scaled, attribute(at, "beta", 0.5F)));
}

static TluRef hard_swish(const TluLowering *at) {
    TluRef x = at->args[0];
    return op2(at, TLU_MUL, x, unit_clamp(at, with(at, TLU_ADD, with(at, TLU_DIV, x, 6), 0.5)));
}

// Above 36, log1p(exp(x)) is x to float64's precision, and exp alone would soon overflow.
static TluRef softplus(const TluLowering *at) {
    TluRef x = at->args[0], limit = number(at, 36);
    TluRef y = op1(at, TLU_LOG1P, op1(at, TLU_EXP, op2(at, TLU_MIN, x, limit)));
    return tlu_emit_select(at->builder, op2(at, TLU_LESS, limit, x), x, y);
}

static TluRef softsign(const TluLowering *at) {
    TluRef x = at->args[0];
    return op2(at, TLU_DIV, x, with(at, TLU_ADD, op1(at, TLU_ABS, x), 1));
}

static TluRef mish(const TluLowering *at) {
    return op2(at, TLU_MUL, at->args[0], op1(at, TLU_TANH, softplus(at)));
}

static TluRef gelu(const TluLowering *at) {
    TluRef x = at->args[0], y;
    if (g_str_equal(tlu_node_text(at->node, "approximate", "none"), "tanh")) {
        TluRef cube = op2(at, TLU_MUL, op2(at, TLU_MUL, x, x), x);
        TluRef inner = op2(at, TLU_ADD, x, with(at, TLU_MUL, cube, 0.044715));
        y = op1(at, TLU_TANH, with(at, TLU_MUL, inner, sqrt(2 / G_PI)));
    } else {
        y = op1(at, TLU_ERF, with(at, TLU_DIV, x, G_SQRT2));
    }
    y = with(at, TLU_ADD, y, 1);
    return gated(at, op2(at, TLU_MUL, with(at, TLU_MUL, x, 0.5), y));
}

static TluRef batch_normalization(const TluLowering *at) {
    enum { X, SCALE, BIAS, MEAN, VARIANCE };
    const TluRef *in = at->args;
    TluRef variance = op2(at, TLU_ADD, in[VARIANCE], attribute(at, "epsilon", 1e-5F));
    TluRef deviation = op1(at, TLU_SQRT, variance);
    TluRef normal = op2(at, TLU_DIV, op2(at, TLU_SUB, in[X], in[MEAN]), deviation);
    return op2(at, TLU_ADD, op2(at, TLU_MUL, normal, in[SCALE]), in[BIAS]);
}

// A boolean result is never clamped, so the operands that pass into it must be booleans too.
static bool takes_booleans(const TluNode *node, uint32_t first, GError **error) {
    for (uint32_t i = first; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i]->type != TLU_BOOL && node->inputs[i]->type != TLU_TYPE_UNKNOWN)
            return tlu_unsupported(error, "'%s' is not boolean; cast it", node->inputs[i]->name);
    return true;
}

static bool infer_same(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    bool selects = node->op->role == TLU_ROLE_WHERE;
    const TluValue *typed = node->inputs[selects];
    if (!tlu_infer_broadcast(node, typed->type, error))
        return false;
    if (typed->type != TLU_BOOL || node->op->role == TLU_ROLE_IDENTITY)
        return true;
    return selects ? takes_booleans(node, 1, error)
                   : tlu_unsupported(error, "'%s' is boolean; cast it to a number", typed->name);
}

static bool infer_bool(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    return tlu_infer_broadcast(node, TLU_BOOL, error);
}

static bool infer_logical(TluGraph *graph, TluNode *node, GError **error) {
    return infer_bool(graph, node, error) && takes_booleans(node, 0, error);
}

static bool infer_gelu(TluGraph *graph, TluNode *node, GError **error) {
    return infer_same(graph, node, error) &&
           tlu_operand_choice(node, "approximate", "none tanh", &(int){0}, error);
}

static bool infer_bit_shift(TluGraph *graph, TluNode *node, GError **error) {
    return infer_same(graph, node, error) &&
           tlu_operand_choice(node, "direction", "LEFT RIGHT", &(int){0}, error);
}

static bool infer_prelu(TluGraph *graph, TluNode *node, GError **error) {
    if (graph->opset < 7 && tlu_shape_count(&node->inputs[1]->shape) != 1)
        return tlu_unsupported(error, "before opset 7, PRelu does not say how its slope "
                                      "broadcasts; convert the model to a later opset");
    return infer_same(graph, node, error);
}

static bool infer_dropout(TluGraph *graph, TluNode *node, GError **error) {
    const TluTensor *training;
    if (!infer_same(graph, node, error) || !tlu_operand_constant(graph, node, 2, &training, error))
        return false;
    return !training || !training->count || tlu_tensor_get(training, 0) == 0 ||
           tlu_unsupported(error, "Dropout is in training mode; export the model for inference");
}

static bool infer_batch_normalization(G_GNUC_UNUSED TluGraph *graph, TluNode *node,
                                      GError **error) {
    const TluShape *shape = &node->inputs[0]->shape;
    tlu_value_describe(node->outputs[0], node->inputs[0]->type, shape);
    if (tlu_node_int(node, "training_mode", 0) || !tlu_node_int(node, "spatial", 1) ||
        node->output_count > 1)
        return tlu_unsupported(error, "BatchNormalization is in training mode or not per channel; "
                                      "export the model for inference");
    if (shape->rank < 0)
        return tlu_unsupported(error, "the rank of its input is unknown");
    int64_t channels = shape->rank < 2 ? 1 : shape->dims[1];
    for (uint32_t i = 1; i < node->input_count; i++) {
        int64_t count = tlu_shape_count(&node->inputs[i]->shape);
        if (channels >= 0 && count >= 0 && count != channels)
            return tlu_bad_input(error, "'%s' does not have one element for each channel of %s",
                                 node->inputs[i]->name, tlu_shape_text(shape).text);
        channels = MAX(channels, count);
    }
    if (shape->rank >= 2)
        node->outputs[0]->shape.dims[1] = channels;
    return true;
}

static const TluTensor *along_channels(TluArena *arena, const TluNode *node,
                                       const TluTensor *constant) {
    TluShape shape = tlu_shape_along(node->inputs[0]->shape.rank - 1, constant->count);
    return tlu_tensor_view(arena, constant, &shape);
}

#define ROW(name, least, most, attributes, infer, ...)                                             \
    { name, TLU_OP_ELEMENTWISE, least, most, attributes, infer, .lower = __VA_ARGS__ }
#define PRIMITIVE(name, op) ROW(name, 1, 1, "", infer_same, unary, op)
#define BINARY(name, ...) ROW(name, 2, 2, "", infer_same, chained, __VA_ARGS__)
#define VARIADIC(name, ...) ROW(name, 1, TLU_VARIADIC, "", infer_same, __VA_ARGS__)
#define PREDICATE(name, inputs, ...) ROW(name, inputs, inputs, "", infer_bool, __VA_ARGS__)
#define LOGICAL(name, op) ROW(name, 2, 2, "", infer_logical, chained, op)
#define FORMULA(name, attributes, lower) ROW(name, 1, 1, attributes, infer_same, lower)

// Steps(x, y0, t1, y1, t2, y2, ...) is the y after the last t that is at most x.
static TluRef steps(const TluLowering *at) {
    TluRef y = at->args[1];
    for (uint32_t i = 2; i < at->node->input_count; i += 2)
        y = tlu_emit_select(at->builder, op2(at, TLU_LESS, at->args[0], at->args[i]), y,
                            at->args[i + 1]);
    return op2(at, TLU_GUARD, y, at->args[0]);
}

static bool infer_steps(TluGraph *graph, TluNode *node, GError **error) {
    return node->input_count % 2 ? tlu_bad_input(error, "its last threshold has no value after it")
                                 : infer_same(graph, node, error);
}

const TluOp TLU_ELEMENTWISE_OPS[] = {
    PRIMITIVE("Abs", TLU_ABS),
    PRIMITIVE("Acos", TLU_ACOS),
    PRIMITIVE("Acosh", TLU_ACOSH),
    PRIMITIVE("Asin", TLU_ASIN),
    PRIMITIVE("Asinh", TLU_ASINH),
    PRIMITIVE("Atan", TLU_ATAN),
    PRIMITIVE("Atanh", TLU_ATANH),
    PRIMITIVE("Ceil", TLU_CEIL),
    PRIMITIVE("Cos", TLU_COS),
    PRIMITIVE("Cosh", TLU_COSH),
    PRIMITIVE("Erf", TLU_ERF),
    PRIMITIVE("Exp", TLU_EXP),
    PRIMITIVE("Expm1", TLU_EXPM1),
    PRIMITIVE("Floor", TLU_FLOOR),
    PRIMITIVE("Log", TLU_LOG),
    PRIMITIVE("Log1p", TLU_LOG1P),
    PRIMITIVE("Neg", TLU_NEG),
    PRIMITIVE("Round", TLU_RINT),
    PRIMITIVE("Sin", TLU_SIN),
    PRIMITIVE("Sinh", TLU_SINH),
    PRIMITIVE("Sqrt", TLU_SQRT),
    PRIMITIVE("Tan", TLU_TAN),
    PRIMITIVE("Tanh", TLU_TANH),
    BINARY("Add", TLU_ADD, TLU_ROLE_ADD),
    BINARY("Sub", TLU_SUB, TLU_ROLE_SUB),
    BINARY("Mul", TLU_MUL),
    BINARY("Div", TLU_DIV),
    BINARY("BitwiseAnd", TLU_BIT_AND),
    BINARY("BitwiseOr", TLU_BIT_OR),
    BINARY("BitwiseXor", TLU_BIT_XOR),
    VARIADIC("Max", chained, TLU_MAX),
    VARIADIC("Mean", mean, TLU_ADD),
    VARIADIC("Min", chained, TLU_MIN),
    VARIADIC("Sum", chained, TLU_ADD, TLU_ROLE_ADD),
    LOGICAL("And", TLU_MIN),
    PREDICATE("Equal", 2, chained, TLU_EQUAL),
    PREDICATE("Greater", 2, mirrored, TLU_LESS),
    PREDICATE("GreaterOrEqual", 2, mirrored, TLU_LESS_EQUAL),
    PREDICATE("IsNaN", 1, is_nan),
    PREDICATE("Less", 2, chained, TLU_LESS),
    PREDICATE("LessOrEqual", 2, chained, TLU_LESS_EQUAL),
    PREDICATE("Not", 1, negated),
    LOGICAL("Or", TLU_MAX),
    PREDICATE("Xor", 2, negated, TLU_EQUAL),
    FORMULA("BitwiseNot", "", bitwise_not),
    FORMULA("Celu", "alpha:f", celu),
    FORMULA("Elu", "alpha:f", elu),
    FORMULA("HardSigmoid", "alpha:f beta:f", hard_sigmoid),
    FORMULA("HardSwish", "", hard_swish),
    FORMULA("LeakyRelu", "alpha:f", leaky_relu),
    FORMULA("Mish", "", mish),
    FORMULA("Reciprocal", "", reciprocal),
    FORMULA("Relu", "", relu),
    FORMULA("Selu", "alpha:f gamma:f", selu),
    FORMULA("Shrink", "bias:f lambd:f", shrink),
    FORMULA("Sigmoid", "", sigmoid),
    FORMULA("Sign", "", sign),
    FORMULA("Softplus", "", softplus),
    FORMULA("Softsign", "", softsign),
    FORMULA("Swish", "alpha:f", swish),
    FORMULA("ThresholdedRelu", "alpha:f", thresholded_relu),
    FORMULA("com.microsoft.Gelu", "", gelu),
    ROW("BatchNormalization", 5, 5, "epsilon:f momentum:f spatial:i training_mode:i",
        infer_batch_normalization, batch_normalization, .align = along_channels),
    ROW("BitShift", 2, 2, "direction:s", infer_bit_shift, bit_shift),
    ROW("Clip", 1, 3, "min:f max:f", infer_same, clip),
    ROW("Dropout", 1, 3, "ratio:f seed:i", infer_dropout, unary, TLU_COPY, TLU_ROLE_IDENTITY),
    ROW("GeGLU", 2, 2, "approximate:s", infer_gelu, gelu),
    ROW("Gelu", 1, 1, "approximate:s", infer_gelu, gelu),
    ROW("Identity", 1, 1, "", infer_same, unary, TLU_COPY, TLU_ROLE_IDENTITY),
    ROW("IsInf", 1, 1, "detect_negative:i detect_positive:i", infer_bool, is_inf),
    ROW("Mod", 2, 2, "fmod:i", infer_same, modulo),
    ROW("Pow", 2, 2, "", infer_same, power, TLU_POW),
    ROW("PRelu", 2, 2, "", infer_prelu, leaky_relu),
    ROW("SwiGLU", 2, 2, "alpha:f", infer_same, swish),
    ROW("tluforge.Steps", 2, TLU_VARIADIC, "", infer_steps, steps),
    ROW("Where", 3, 3, "", infer_same, where, .role = TLU_ROLE_WHERE),
    {0},
};

bool tlu_emit_named(TluBuilder *builder, const char *name, TluAttribute *attributes, uint32_t count,
                    TluRef *x, GError **error) {
    const TluOp *op = TLU_ELEMENTWISE_OPS;
    while (op->name && (op->min_inputs > 1 || g_ascii_strcasecmp(op->name, name) != 0))
        op++;
    if (!op->name)
        return tlu_bad_input(
            error, "'%s' is not an ONNX op of one input, such as Identity, Relu, Sigmoid or Gelu",
            name);
    TluValue input = {.name = "x", .type = TLU_FLOAT64}, output = {.name = "y"};
    TluNode node = {
        op->name,   op->name, "", 0, 1, 1, count, (TluValue *[]){&input}, (TluValue *[]){&output},
        attributes, .op = op};
    if (!tlu_op_check(&node, error) || !op->infer(NULL, &node, error))
        return false;
    *x = op->lower(&(TluLowering){builder, &node, x, true});
    return true;
}
