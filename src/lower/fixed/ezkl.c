#include "src/lower/fixed/ezkl.h"

#include "src/lower/fixed/composites.h"

static bool needs_table(const TluNode *node) {
    return tlu_node_is_nonlinear(node) &&
           TLU_IS_ONE_OF(node->op->name, "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos",
                         "Cosh", "Erf", "Exp", "HardSwish", "Log", "Pow", "Sigmoid", "Sin", "Sinh",
                         "Tan", "Tanh");
}

// For a factor of 2^-k, ezkl reads the same integer at a higher scale, and a later node rebases it.
static void scale_by(TluFixer *self, TluHeld x, double factor) {
    if (factor > 0 && factor < 1 && factor == ldexp(1, ilogb(factor)))
        tlu_fixer_keep(self, (TluHeld){x.integer, x.scale - ilogb(factor)});
    else
        tlu_fixer_finish(
            self,
            tlu_fixer_multiply(self, x, tlu_fixer_number(self, factor, self->options->param_scale)),
            1);
}

static void lower_elementwise(TluFixer *self) {
    const TluNode *node = self->node;
    TluPrimitive op = node->op->primitive;
    bool scales = (op == TLU_MUL || op == TLU_DIV) && !tlu_type_is_integer(self->output->type);
    for (uint32_t k = op == TLU_DIV; scales && k < 2; k++) {
        double number = tlu_scalar_operand(node, k);
        if (!isnan(number)) {
            scale_by(self, tlu_fixer_held(self, node->inputs[!k]),
                     op == TLU_DIV ? 1 / number : number);
            return;
        }
    }
    if (tlu_fixer_arithmetic(self))
        return;
    if (g_str_equal(node->op->name, "Reciprocal"))
        tlu_fixer_finish(self, tlu_fixer_inverse(self, node->inputs[0]), 1);
    else if (TLU_IS_ONE_OF(node->op->name, "Cast", "Ceil", "Clip", "Floor", "Round", "Sign", "Sqrt",
                           "ThresholdedRelu"))
        tlu_fixer_nonlinear(self);
    else
        tlu_fixer_refuse(
            self, "tluforge does not know how ezkl would compute %s; spell it out in simpler ops",
            node->op_type);
}

// A mean of squares is one op to ezkl, with one division. Any other reduction is a sum times 1 / n.
static void lower_mean(TluFixer *self, const TluFootprint *footprint) {
    TluValue *input = self->node->inputs[0];
    bool is_variance = self->facts[input->id].trait == TLU_TRAIT_SQUARE;
    int64_t divisor = footprint->taps;
    TluHeld sum = tlu_fixer_sum(self, is_variance ? tlu_fixer_unrebased(self, input, &divisor)
                                                  : tlu_fixer_held(self, input));
    if (footprint->whole && !is_variance)
        scale_by(self, sum, 1 / (double)divisor);
    else
        tlu_fixer_finish(self, sum, divisor);
}

static TluRef formula(const TluLowering *at) {
    TluBuilder *builder = at->builder;
    switch (at->node->op->primitive) {
    case TLU_EXP:
        return tlu_emit2(builder, TLU_POW, tlu_emit_literal(builder, (float)G_E), at->args[0]);
    case TLU_SQRT:
        return tlu_emit1(builder, TLU_SQRT, tlu_emit_with(builder, TLU_MAX, at->args[0], 0));
    default: return at->node->op->lower(at);
    }
}

static int nonlinear_scale(const TluFixer *self, int input_scale) {
    return g_str_equal(self->node->op->name, "Sign") ? 0 : input_scale;
}

// A Softmax is one op to ezkl, so nothing inside it is rebased before its final product.
static int rebased_scale(const TluFixer *self, int scale) {
    const TluNode *node = self->node;
    bool is_inside = node->origin && g_str_has_suffix(node->origin->op_type, "Softmax") &&
                     node->op->primitive != TLU_MUL && node->op->primitive != TLU_LOG;
    return is_inside ? scale : MIN(scale, self->options->target);
}

static TluValue *leaky_relu(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *slope = tlu_node_input(node, 1);
    TluValue *above = tlu_splice_op(splice, "Relu", x);
    slope = slope ? slope
                  : tlu_splice_number(splice, TLU_FLOAT32, tlu_node_float(node, "alpha", 0.01F));
    return tlu_splice_op(splice, "Add", above,
                         tlu_splice_op(splice, "Mul", tlu_splice_with(splice, "Min", x, 0), slope));
}

static TluValue *hard_sigmoid(TluSplice *splice, const TluNode *node) {
    TluValue *x =
        tlu_splice_with(splice, "Mul", node->inputs[0], tlu_node_float(node, "alpha", 0.2F));
    x = tlu_splice_with(splice, "Add", x, tlu_node_float(node, "beta", 0.5F));
    return tlu_splice_with(splice, "Max", tlu_splice_with(splice, "Min", x, 1), 0);
}

static TluValue *softsign(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    return tlu_splice_op(splice, "Div", x,
                         tlu_splice_with(splice, "Add", tlu_splice_op(splice, "Abs", x), 1));
}

static TluValue *softplus(TluSplice *splice, const TluNode *node) {
    TluValue *power = tlu_splice_op(splice, "Exp", node->inputs[0]);
    return tlu_splice_op(splice, "Log", tlu_splice_with(splice, "Add", power, 1));
}

// Exp is looked up for every x, though only those below 0 need it.
static TluValue *exponential_unit(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    bool is_scaled = g_str_equal(node->op_type, "Selu");
    double alpha = tlu_node_float(node, "alpha", is_scaled ? 1.67326319F : 1);
    TluValue *below =
        g_str_equal(node->op_type, "Celu") ? tlu_splice_with(splice, "Div", x, alpha) : x;
    below = tlu_splice_with(splice, "Mul",
                            tlu_splice_with(splice, "Sub", tlu_splice_op(splice, "Exp", below), 1),
                            alpha);
    TluValue *y =
        tlu_splice_op(splice, "Where", tlu_splice_with(splice, "Greater", x, 0), x, below);
    return is_scaled ? tlu_splice_with(splice, "Mul", y, tlu_node_float(node, "gamma", 1.05070102F))
                     : y;
}

static TluValue *log_softmax(TluSplice *splice, const TluNode *node) {
    return tlu_splice_op(splice, "Log", tlu_expand_softmax(splice, node));
}

static const TluOp COMPOSITES[] = {
    TLU_DIALECT("Celu", 1, 1, "alpha:f", exponential_unit),
    TLU_DIALECT("Elu", 1, 1, "alpha:f", exponential_unit),
    TLU_DIALECT("HardSigmoid", 1, 1, "alpha:f beta:f", hard_sigmoid),
    TLU_DIALECT("LeakyRelu", 1, 1, "alpha:f", leaky_relu),
    TLU_DIALECT("LogSoftmax", 1, 1, "axis:i", log_softmax),
    TLU_DIALECT("PRelu", 2, 2, "", leaky_relu),
    TLU_DIALECT("Selu", 1, 1, "alpha:f gamma:f", exponential_unit),
    TLU_DIALECT("Softplus", 1, 1, "", softplus),
    TLU_DIALECT("Softsign", 1, 1, "", softsign),
    {0},
};

static const TluOp *find_composite(const TluNode *node) {
    const TluOp *row = tlu_op_among((const TluOp *[]){COMPOSITES, NULL}, node->op->name);
    return row ? row : tlu_composite(node);
}

const TluFixedRules TLU_EZKL_RULES = {
    find_composite,  needs_table,   lower_elementwise,   lower_mean,     formula,
    nonlinear_scale, rebased_scale, .quotient_slack = 3, .divides = true};
