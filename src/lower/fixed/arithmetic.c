// Elementwise arithmetic in fixed point. The scale of a product is the sum of its operands' scales.
// Sums, selections and comparisons first raise all their operands to the largest scale among them.
#include "src/lower/fixed/composites.h"
#include "src/lower/fixed/fixer.h"
#include "src/ops/lower.h"

enum { MAX_OPERANDS = 3 };

static TluHeld combine(TluFixer *self, TluPrimitive op, TluValue *a, TluValue *b, int scale) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef first = tlu_emit_input(builder, 0), second = tlu_emit_input(builder, a != b);
    TluHeld result = tlu_fixer_integer(self, self->output, scale);
    result.integer->shape = a->shape; // a partial result can be smaller than the node's output
    tlu_shape_broadcast(&result.integer->shape, &b->shape);
    tlu_fixer_program(self, &TLU_COMPUTE, (TluValue *[]){a, b}, 1 + (a != b), builder,
                      tlu_emit2(builder, op, first, second), result.integer);
    return result;
}

static TluHeld multiply(TluFixer *self, TluHeld a, TluHeld b) {
    return combine(self, TLU_MUL, a.integer, b.integer, a.scale + b.scale);
}

// The value of operand k, if it is one number and does not enlarge the other operand. Else NaN.
static double scalar_operand(const TluNode *node, uint32_t k) {
    bool keeps_shape = tlu_shape_equal(&node->inputs[!k]->shape, &node->outputs[0]->shape);
    return keeps_shape ? tlu_constant_number(node->inputs[k]) : NAN;
}

static void lower_product(TluFixer *self) {
    const TluNode *node = self->node;
    TluHeld a = tlu_fixer_held(self, node->inputs[0]), b = tlu_fixer_held(self, node->inputs[1]);
    tlu_fixer_finish(self, multiply(self, a, b), 1);
}

static void lower_quotient(TluFixer *self) {
    TluValue *above = self->node->inputs[0], *below = self->node->inputs[1];
    double number = scalar_operand(self->node, 1);
    if (number >= 1 && number <= INT32_MAX && number == rint(number) &&
        tlu_fixer_scale(self, above)) {
        int64_t divisor = (int64_t)number;
        TluHeld x = tlu_fixer_unrebased(self, above, &divisor);
        tlu_fixer_finish(self, x, divisor);
    } else {
        TluHeld x = tlu_fixer_held(self, above);
        TluHeld inverse = below->is_constant
                              ? tlu_fixer_constant(self, below, self->options->param_scale, true)
                              : tlu_fixer_inverse(self, below);
        tlu_fixer_finish(self, multiply(self, x, inverse), 1);
    }
}

// Uses squaring, so that the range analysis sees that an even power is not negative.
static void lower_power(TluFixer *self, int power) {
    TluHeld x = tlu_fixer_held(self, self->node->inputs[0]),
            y = power > 1 ? multiply(self, x, x) : x;
    y = power > 2 ? multiply(self, y, power == 4 ? y : x) : y;
    tlu_fixer_finish(self, y, 1);
}

// Add, Sub, Max and Min, of any number of operands, and Mean.
static void lower_chain(TluFixer *self) {
    const TluNode *node = self->node;
    TluHeld y = {.scale = tlu_fixer_largest_scale(self)};
    y.integer = tlu_fixer_raised(self, node->inputs[0], y.scale);
    for (uint32_t i = 1; i < node->input_count; i++)
        y = combine(self, node->op->primitive, y.integer,
                    tlu_fixer_raised(self, node->inputs[i], y.scale), y.scale);
    tlu_fixer_finish(self, y, g_str_equal(node->op->name, "Mean") ? node->input_count : 1);
}

// Lowers an op whose formula holds at any common scale, or whose operands are all integers.
static void lower_as_it_is(TluFixer *self) {
    const TluNode *node = self->node;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluValue *inputs[MAX_OPERANDS], *output = self->output;
    TluRef args[MAX_OPERANDS] = {0};
    uint32_t count = 0;
    int scale = tlu_fixer_largest_scale(self);
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i]) {
            inputs[count] = tlu_fixer_raised(
                self, node->inputs[i], tlu_type_is_integer(node->inputs[i]->type) ? 0 : scale);
            args[i] = tlu_emit_input(builder, count++);
        }
    bool is_integer = tlu_type_is_integer(output->type);
    TluRef result = is_integer ? tlu_lower(builder, node, args)
                               : node->op->lower(&(TluLowering){builder, node, args, true});
    TluHeld y = is_integer ? (TluHeld){output, 0} : tlu_fixer_integer(self, output, scale);
    tlu_fixer_program(self, &TLU_COMPUTE, inputs, count, builder, result, y.integer);
    if (!is_integer)
        tlu_fixer_finish(self, y, 1);
}

static void lower_copy(TluFixer *self) {
    TluValue *input = self->node->inputs[0];
    int scale = MAX(tlu_fixer_scale(self, input),
                    tlu_node_is_first_state(self->node) ? self->options->target : 0);
    tlu_fixer_keep(self, (TluHeld){tlu_fixer_raised(self, input, scale), scale});
}

static bool holds_at_any_scale(const TluNode *node) {
    if (tlu_type_is_integer(node->outputs[0]->type))
        return tlu_node_data_inputs(node) <= MAX_OPERANDS &&
               (node->outputs[0]->type == TLU_BOOL || !tlu_node_is_nonlinear(node));
    return TLU_IS_ONE_OF(node->op->name, "Abs", "Neg", "Relu", "Where") ||
           (g_str_equal(node->op->name, "Clip") && !node->attribute_count);
}

bool tlu_fixer_arithmetic(TluFixer *self) {
    const TluNode *node = self->node;
    TluPrimitive op = node->op->primitive;
    bool is_real = !tlu_type_is_integer(self->output->type);
    if (holds_at_any_scale(node))
        lower_as_it_is(self);
    else if (is_real && (node->op->role == TLU_ROLE_IDENTITY || node->op->role == TLU_ROLE_CAST))
        lower_copy(self);
    else if (is_real && (op == TLU_ADD || op == TLU_SUB || op == TLU_MAX || op == TLU_MIN))
        lower_chain(self);
    else if (op == TLU_MUL || op == TLU_DIV)
        (op == TLU_MUL ? lower_product : lower_quotient)(self);
    else if (tlu_node_small_power(node))
        lower_power(self, tlu_node_small_power(node));
    else
        return false;
    return true;
}
