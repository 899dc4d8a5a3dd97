#include "src/lower/ezkl/composites.h"

#include <math.h>

#include "src/lower/fixed/composites.h"

#define OP(...) tlu_splice_op(splice, __VA_ARGS__)
#define WITH(...) tlu_splice_with(splice, __VA_ARGS__)

enum { MAX_REPEATED_POWER = 64 };

static TluValue *number(TluSplice *splice, double value) {
    return tlu_splice_number(splice, TLU_FLOAT32, value);
}

static TluValue *variadic(TluSplice *splice, const TluNode *node) {
    bool is_mean = g_str_equal(node->op_type, "Mean");
    const char *op = is_mean || g_str_equal(node->op_type, "Sum") ? "Add" : node->op_type;
    TluValue *y = node->input_count > 1 ? node->inputs[0] : OP("Identity", node->inputs[0]);
    for (uint32_t i = 1; i < node->input_count; i++)
        y = OP(op, y, node->inputs[i]);
    return is_mean ? WITH("Div", y, node->input_count) : y;
}

static TluValue *quotient(TluSplice *splice, const TluNode *node) {
    return OP("Mul", node->inputs[0], OP("Reciprocal", node->inputs[1]));
}

// A limit that is left out, or that is too large for an integer, clamps nothing.
static TluValue *clip_side(TluSplice *splice, const TluNode *node, TluValue *x, uint32_t side) {
    const char *name = side == 1 ? "min" : "max";
    TluValue *limit = tlu_node_attribute(node, name) ? number(splice, tlu_node_float(node, name, 0))
                                                     : tlu_node_input(node, side);
    double reach = limit ? tlu_constant_number(limit) * (side == 1 ? -1 : 1) : INFINITY;
    if (limit && reach >= 0x1p53)
        splice->origin->doubt = "one of its limits is too large for ezkl's integers";
    return reach >= 0x1p53 ? OP("Identity", x) : OP(side == 1 ? "Max" : "Min", x, limit);
}

static TluValue *clip(TluSplice *splice, const TluNode *node) {
    return clip_side(splice, node, clip_side(splice, node, node->inputs[0], 1), 2);
}

static TluValue *repeated_product(TluSplice *splice, TluValue *x, int count) {
    TluValue *y = NULL;
    for (; count; count /= 2, x = count ? OP("Mul", x, x) : x)
        if (count % 2)
            y = y ? OP("Mul", y, x) : x;
    return OP("Identity", y);
}

static TluValue *power(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    double exponent = tlu_constant_number(node->inputs[1]);
    if (exponent == 0.5)
        return OP("Sqrt", x);
    if (exponent == -0.5)
        return OP("Reciprocal", OP("Sqrt", x));
    if (exponent <= 0)
        splice->origin->doubt = "ezkl's Pow is wrong for a whole exponent below 1";
    if (exponent == 0)
        return WITH("Add", WITH("Mul", x, 0), 1);
    return repeated_product(splice, exponent < 0 ? OP("Reciprocal", x) : x, (int)fabs(exponent));
}

// The constants are computed in the order of tract's own arithmetic.
static TluValue *batch_norm(TluSplice *splice, const TluNode *node) {
    enum { X, SCALE, BIAS, MEAN, VARIANCE };
    TluValue *const *in = node->inputs;
    TluShape channels = tlu_shape_along(in[X]->shape.rank - 1, -1);
    TluValue *root = OP("Sqrt", WITH("Add", in[VARIANCE], tlu_node_float(node, "epsilon", 1e-5F)));
    TluValue *gain = tlu_splice_shaped(splice, OP("Div", in[SCALE], root), channels);
    TluValue *bias = OP("Sub", in[BIAS], OP("Div", OP("Mul", in[MEAN], in[SCALE]), root));
    bias = tlu_splice_shaped(splice, bias, channels);
    return OP("Add", OP("Mul", in[X], gain), bias);
}

// The slope is negated with the negative part, so that ezkl takes it for no special case.
static TluValue *leaky_relu(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *slope = tlu_node_input(node, 1), *above = OP("Relu", x);
    slope = OP("Neg", slope ? slope : number(splice, tlu_node_float(node, "alpha", 0.01F)));
    return OP("Add", above, OP("Mul", OP("Relu", OP("Neg", x)), slope));
}

static TluValue *chosen_prelu(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *is_negative = WITH("Less", x, 0);
    return OP("Where", is_negative, OP("Mul", x, node->inputs[1]), x);
}

static TluValue *hard_sigmoid(TluSplice *splice, const TluNode *node) {
    TluValue *x = WITH("Mul", node->inputs[0], tlu_node_float(node, "alpha", 0.2F));
    return WITH("Max", WITH("Min", WITH("Add", x, tlu_node_float(node, "beta", 0.5F)), 1), 0);
}

static TluValue *thresholded_relu(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *is_above = WITH("Greater", x, tlu_node_float(node, "alpha", 1));
    return OP("Where", is_above, x, number(splice, 0));
}

static TluValue *shrink(TluSplice *splice, const TluNode *node) {
    double bias = tlu_node_float(node, "bias", 0), lambda = tlu_node_float(node, "lambd", 0.5F);
    TluValue *x = node->inputs[0], *zero = number(splice, 0), *raised = WITH("Add", x, bias);
    TluValue *rest = OP("Where", WITH("Less", x, -lambda), raised, zero),
             *lowered = WITH("Sub", x, bias);
    return OP("Where", WITH("Greater", x, lambda), lowered, rest);
}

static TluValue *softsign(TluSplice *splice, const TluNode *node) {
    return OP("Div", node->inputs[0], WITH("Add", OP("Abs", node->inputs[0]), 1));
}

static TluValue *softplus(TluSplice *splice, const TluNode *node) {
    return OP("Log", WITH("Add", OP("Exp", node->inputs[0]), 1));
}

// Neither lookup grows with x.
static TluValue *bounded_softplus(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *above = OP("Relu", x);
    return OP("Add", above, OP("Log", WITH("Add", OP("Exp", OP("Neg", OP("Abs", x))), 1)));
}

static bool is_op(const TluNode *node, const char *op_type) {
    return g_str_equal(node->op_type, op_type);
}

// What Elu, Selu and Celu compute below 0, before Selu's last factor.
static TluValue *exponential_part(TluSplice *splice, const TluNode *node, TluValue *x) {
    double alpha = tlu_node_float(node, "alpha", is_op(node, "Selu") ? 1.67326319F : 1);
    TluValue *y = OP("Exp", is_op(node, "Celu") ? WITH("Div", x, alpha) : x);
    return is_op(node, "Selu") ? WITH("Sub", WITH("Mul", y, alpha), alpha)
                               : WITH("Mul", WITH("Sub", y, 1), alpha);
}

static TluValue *times_gamma(TluSplice *splice, const TluNode *node, TluValue *y) {
    return is_op(node, "Selu") ? WITH("Mul", y, tlu_node_float(node, "gamma", 1.05070102F)) : y;
}

// tract looks up Exp for every x, though only those below 0 need it.
static TluValue *exponential_unit(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *below = exponential_part(splice, node, x);
    if (!is_op(node, "Celu"))
        return times_gamma(splice, node, OP("Where", WITH("Greater", x, 0), x, below));
    below = WITH("Min", below, 0);
    return OP("Add", OP("Relu", x), below);
}

static TluValue *bounded_exponential_unit(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *below = exponential_part(splice, node, WITH("Min", x, 0));
    return times_gamma(splice, node, OP("Add", OP("Relu", x), below));
}

static TluValue *gated(TluSplice *splice, const TluNode *node, TluValue *gate) {
    TluValue *y = OP("Mul", node->inputs[0], gate);
    return node->input_count > 1 ? OP("Mul", y, node->inputs[1]) : y;
}

static TluValue *swish(TluSplice *splice, const TluNode *node) {
    return gated(splice, node,
                 OP("Sigmoid", WITH("Mul", node->inputs[0], tlu_node_float(node, "alpha", 1))));
}

static TluValue *mish(TluSplice *splice, const TluNode *node) {
    return gated(splice, node, OP("Tanh", OP("Softplus", node->inputs[0])));
}

// Past 8 the gate is 0 or 1 at any scale, so the cube need not grow with x.
static TluValue *gelu(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *y;
    if (g_str_equal(tlu_node_text(node, "approximate", "none"), "tanh")) {
        x = WITH("Min", WITH("Max", x, -8), 8);
        y = WITH("Add", WITH("Mul", OP("Mul", x, x), 0.044715 * sqrt(2 / G_PI)), sqrt(2 / G_PI));
        y = OP("Tanh", OP("Mul", x, y));
    } else {
        y = OP("Erf", WITH("Div", x, G_SQRT2));
    }
    return gated(splice, node, WITH("Mul", WITH("Add", y, 1), 0.5));
}

static TluValue *log_softmax(TluSplice *splice, const TluNode *node) {
    return OP("Log", tlu_expand_softmax(splice, node));
}

#define ROW(name, most, attributes, expand) TLU_DIALECT(name, 1, most, attributes, expand)

static const TluOp FOR_FLOATS[] = {
    ROW("BatchNormalization", 5, "epsilon:f momentum:f spatial:i training_mode:i", batch_norm),
    ROW("Celu", 1, "alpha:f", exponential_unit),
    ROW("Div", 2, "", quotient),
    ROW("Elu", 1, "alpha:f", exponential_unit),
    ROW("GeGLU", 2, "approximate:s", gelu),
    ROW("Gelu", 1, "approximate:s", gelu),
    ROW("HardSigmoid", 1, "alpha:f beta:f", hard_sigmoid),
    ROW("LeakyRelu", 1, "alpha:f", leaky_relu),
    ROW("LogSoftmax", 1, "axis:i", log_softmax),
    ROW("Mean", TLU_VARIADIC, "", variadic),
    ROW("Mish", 1, "", mish),
    ROW("PRelu", 2, "", chosen_prelu),
    ROW("Selu", 1, "alpha:f gamma:f", exponential_unit),
    ROW("Shrink", 1, "bias:f lambd:f", shrink),
    ROW("Softplus", 1, "", softplus),
    ROW("Softsign", 1, "", softsign),
    ROW("SwiGLU", 2, "alpha:f", swish),
    ROW("Swish", 1, "alpha:f", swish),
    ROW("ThresholdedRelu", 1, "alpha:f", thresholded_relu),
    ROW("com.microsoft.Gelu", 1, "", gelu),
    {0},
};

static const TluOp FOR_ANY_TYPE[] = {
    ROW("Clip", 3, "min:f max:f", clip),
    ROW("Sum", TLU_VARIADIC, "", variadic),
    {0},
};

static const TluOp BOUNDED[] = {
    ROW("Celu", 1, "alpha:f", bounded_exponential_unit),
    ROW("Elu", 1, "alpha:f", bounded_exponential_unit),
    ROW("PRelu", 2, "", leaky_relu),
    ROW("Selu", 1, "alpha:f gamma:f", bounded_exponential_unit),
    ROW("Softplus", 1, "", bounded_softplus),
    {0},
};

static const TluOp POWER = ROW("Pow", 2, "", power),
                   EXTREME = ROW("Max or Min", TLU_VARIADIC, "", variadic);

static bool has_float_input(const TluNode *node) {
    return tlu_node_input(node, 0) && tlu_type_is_float(node->inputs[0]->type);
}

// NaN unless the node raises floats to one constant power.
static double exponent_of(const TluNode *node) {
    bool is_power = node->op && node->op->primitive == TLU_POW && has_float_input(node) &&
                    node->input_count == 2 &&
                    tlu_shape_fits(&node->inputs[1]->shape, &node->inputs[0]->shape);
    return is_power ? tlu_constant_number(node->inputs[1]) : NAN;
}

static bool is_repeated_product(double exponent) {
    return exponent == floor(exponent) && fabs(exponent) <= MAX_REPEATED_POWER;
}

const TluOp *tlu_ezkl_composite(const TluNode *node) {
    const TluOp *const TABLES[] = {FOR_ANY_TYPE, TLU_GATHERING_OPS, TLU_RANKING_OPS,
                                   has_float_input(node) ? FOR_FLOATS : NULL, NULL};
    double exponent = exponent_of(node);
    if (exponent == 0.5 || (exponent < 2 && is_repeated_product(exponent)))
        return &POWER;
    if (TLU_IS_ONE_OF(node->op->name, "Max", "Min") && node->input_count != 2)
        return &EXTREME;
    const TluOp *row = tlu_op_among(TABLES, node->op->name);
    return row ? row : tlu_composite(node);
}

// The general LogSoftmax takes the logarithm of the sum, which is never 0.
const TluOp *tlu_ezkl_repaired_composite(const TluNode *node) {
    double exponent = exponent_of(node);
    if (exponent == -0.5 || is_repeated_product(exponent))
        return &POWER;
    if (g_str_equal(node->op->name, "LogSoftmax"))
        return tlu_composite(node);
    const TluOp *row = has_float_input(node)
                           ? tlu_op_among((const TluOp *[]){BOUNDED, NULL}, node->op->name)
                           : NULL;
    return row ? row : tlu_ezkl_composite(node);
}
