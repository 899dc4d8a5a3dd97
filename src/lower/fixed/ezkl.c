#include "src/lower/fixed/ezkl.h"

#include <math.h>

#include "src/lower/fixed/composites.h"

bool tlu_ezkl_looks_up(const TluNode *node) {
    static const char *const TABLES[] = {
        "Acos",      "Acosh", "Asin", "Asinh",   "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp",
        "HardSwish", "Log",   "Pow",  "Sigmoid", "Sin",  "Sinh",  "Tan", "Tanh", NULL};
    return g_strv_contains(TABLES, node->op->name);
}

bool tlu_ezkl_keeps_scale(const TluNode *node) {
    return node->origin && g_str_has_suffix(node->origin->op_type, "Softmax") &&
           node->op->primitive != TLU_MUL && node->op->primitive != TLU_LOG;
}

TluRef tlu_ezkl_lower(const TluLowering *at) {
    TluBuilder *builder = at->builder;
    switch (at->node->op->primitive) {
    case TLU_EXP:
        return tlu_emit2(builder, TLU_POW, tlu_emit_literal(builder, (float)G_E), at->args[0]);
    case TLU_SQRT:
        return tlu_emit1(builder, TLU_SQRT, tlu_emit_with(builder, TLU_MAX, at->args[0], 0));
    default: return at->node->op->lower(at);
    }
}

static double attribute(const TluSplice *splice, const char *name, float absent) {
    return tlu_node_float(splice->origin, name, absent);
}

static TluValue *leaky_relu(TluSplice *splice, TluValue *x) {
    TluValue *slope = tlu_node_input(splice->origin, 1), *above = tlu_splice_op(splice, "Relu", x);
    slope =
        slope ? slope : tlu_splice_number(splice, TLU_FLOAT32, attribute(splice, "alpha", 0.01F));
    return tlu_splice_op(splice, "Add", above,
                         tlu_splice_op(splice, "Mul", tlu_splice_with(splice, "Min", x, 0), slope));
}

static TluValue *hard_sigmoid(TluSplice *splice, TluValue *x) {
    x = tlu_splice_with(splice, "Mul", x, attribute(splice, "alpha", 0.2F));
    x = tlu_splice_with(splice, "Add", x, attribute(splice, "beta", 0.5F));
    return tlu_splice_with(splice, "Max", tlu_splice_with(splice, "Min", x, 1), 0);
}

static TluValue *softsign(TluSplice *splice, TluValue *x) {
    return tlu_splice_op(splice, "Div", x,
                         tlu_splice_with(splice, "Add", tlu_splice_op(splice, "Abs", x), 1));
}

static TluValue *softplus(TluSplice *splice, TluValue *x) {
    return tlu_splice_op(splice, "Log",
                         tlu_splice_with(splice, "Add", tlu_splice_op(splice, "Exp", x), 1));
}

// Exp is looked up for every x, though only those below 0 need it.
static TluValue *exponential_unit(TluSplice *splice, TluValue *x) {
    bool is_scaled = g_str_equal(splice->origin->op_type, "Selu");
    double alpha = attribute(splice, "alpha", is_scaled ? 1.67326319F : 1);
    TluValue *below =
        g_str_equal(splice->origin->op_type, "Celu") ? tlu_splice_with(splice, "Div", x, alpha) : x;
    below = tlu_splice_with(splice, "Mul",
                            tlu_splice_with(splice, "Sub", tlu_splice_op(splice, "Exp", below), 1),
                            alpha);
    TluValue *y =
        tlu_splice_op(splice, "Where", tlu_splice_with(splice, "Greater", x, 0), x, below);
    return is_scaled ? tlu_splice_with(splice, "Mul", y, attribute(splice, "gamma", 1.05070102F))
                     : y;
}

static TluValue *log_softmax(TluSplice *splice, TluValue *x) {
    return tlu_splice_op(splice, "Log", tlu_splice_softmax(splice, x, tlu_softmax_axes(splice)));
}

#define EXPANDER(formula)                                                                          \
    static bool expand_##formula(TluGraph *graph, TluNode *node, GError **error) {                 \
        TluSplice splice = {.graph = graph, .origin = node};                                       \
        return tlu_splice_end(&splice, formula(&splice, node->inputs[0]), error);                  \
    }

EXPANDER(exponential_unit)
EXPANDER(hard_sigmoid)
EXPANDER(leaky_relu)
EXPANDER(log_softmax)
EXPANDER(softplus)
EXPANDER(softsign)

static const TluOp COMPOSITES[] = {
    TLU_COMPOSITE("Celu", 1, 1, "alpha:f", expand_exponential_unit),
    TLU_COMPOSITE("Elu", 1, 1, "alpha:f", expand_exponential_unit),
    TLU_COMPOSITE("HardSigmoid", 1, 1, "alpha:f beta:f", expand_hard_sigmoid),
    TLU_COMPOSITE("LeakyRelu", 1, 1, "alpha:f", expand_leaky_relu),
    TLU_COMPOSITE("LogSoftmax", 1, 1, "axis:i", expand_log_softmax),
    TLU_COMPOSITE("PRelu", 2, 2, "", expand_leaky_relu),
    TLU_COMPOSITE("Selu", 1, 1, "alpha:f gamma:f", expand_exponential_unit),
    TLU_COMPOSITE("Softplus", 1, 1, "", expand_softplus),
    TLU_COMPOSITE("Softsign", 1, 1, "", expand_softsign),
    {0},
};

const TluOp *tlu_ezkl_composite(const TluNode *node) {
    const TluOp *row = tlu_composite_among(COMPOSITES, node);
    return row ? row : tlu_composite(node);
}
