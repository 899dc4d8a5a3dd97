// Products add scales. Sums, choices and comparisons first raise their operands to the largest.
#include "src/lower/fixed/composites.h"
#include "src/lower/fixed/fixer.h"
#include "src/ops/lower.h"

enum { MAX_OPERANDS = 3 };

static TluValue *output_of(const TluFixer *self) {
    return self->node->outputs[0];
}

// A new integer for the node's output, or for a step toward it that has the shape of two operands.
static TluHeld result_of(TluFixer *self, const TluValue *a, const TluValue *b, int scale) {
    TluHeld result = tlu_fixer_integer(self, output_of(self), scale);
    result.integer->shape = a->shape;
    tlu_shape_broadcast(&result.integer->shape, &b->shape);
    return result;
}

static TluHeld combine(TluFixer *self, TluPrimitive op, TluValue *a, TluValue *b, int scale) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef first = tlu_emit_input(builder, 0), second = tlu_emit_input(builder, a != b);
    TluHeld result = result_of(self, a, b, scale);
    TluNode *node =
        tlu_fixer_program(self, &TLU_COMPUTE, (TluValue *[]){a, b}, 1 + (a != b), builder,
                          tlu_emit2(builder, op, first, second), result.integer);
    node->demand = op == TLU_MAX || op == TLU_MIN ? TLU_COMPARES : TLU_NO_DEMAND;
    return result;
}

static TluHeld multiply(TluFixer *self, TluHeld a, TluHeld b) {
    return combine(self, TLU_MUL, a.integer, b.integer, a.scale + b.scale);
}

// For a factor of 2^-k ezkl only reads the same integer at a higher scale, and rebases a node
// later.
void tlu_fixer_scale_by(TluFixer *self, TluHeld x, double factor) {
    if (self->is_ezkl && factor > 0 && factor < 1 && factor == ldexp(1, ilogb(factor)))
        tlu_fixer_keep(self, output_of(self), (TluHeld){x.integer, x.scale - ilogb(factor)});
    else
        tlu_fixer_finish(
            self, output_of(self),
            multiply(self, x, tlu_fixer_number(self, factor, self->settings->fixed.param_scale)),
            1);
}

TluHeld tlu_fixer_unrebased(TluFixer *self, TluValue *value, int64_t *divisor) {
    TluHeld last = tlu_fixer_held(self, value);
    const TluFixed *fixed = value->fixed;
    if (!fixed || !fixed->divisor || self->groups[value->id].uses > 1 ||
        !tlu_is_defined((double)fixed->divisor * (double)*divisor))
        return last;
    *divisor *= fixed->divisor >> (fixed->wide.scale - last.scale);
    return fixed->wide;
}

// Whether operand k is one number, and leaves the other's shape as it is.
static bool is_scalar(const TluNode *node, uint32_t k) {
    return !isnan(tlu_operand_number(node, k)) &&
           tlu_shape_equal(&node->inputs[!k]->shape, &node->outputs[0]->shape);
}

static void lower_product(TluFixer *self) {
    const TluNode *node = self->node;
    for (uint32_t k = 0; k < 2 && self->is_ezkl; k++)
        if (is_scalar(node, k)) {
            tlu_fixer_scale_by(self, tlu_fixer_held(self, node->inputs[!k]),
                               tlu_operand_number(node, k));
            return;
        }
    TluHeld a = tlu_fixer_held(self, node->inputs[0]), b = tlu_fixer_held(self, node->inputs[1]);
    tlu_fixer_finish(self, output_of(self), multiply(self, a, b), 1);
}

static void lower_quotient(TluFixer *self) {
    TluValue *above = self->node->inputs[0], *below = self->node->inputs[1];
    double number = is_scalar(self->node, 1) ? tlu_operand_number(self->node, 1) : NAN;
    if (self->is_ezkl && !isnan(number)) {
        tlu_fixer_scale_by(self, tlu_fixer_held(self, above), 1 / number);
    } else if (number >= 1 && number <= INT32_MAX && number == rint(number) &&
               tlu_fixer_scale(self, above)) {
        int64_t divisor = (int64_t)number;
        TluHeld x = tlu_fixer_unrebased(self, above, &divisor);
        tlu_fixer_finish(self, output_of(self), x, divisor);
    } else {
        TluHeld x = tlu_fixer_held(self, above);
        TluHeld inverse =
            below->is_constant
                ? tlu_fixer_constant(self, below, self->settings->fixed.param_scale, true)
                : tlu_fixer_inverse(self, below);
        tlu_fixer_finish(self, output_of(self), multiply(self, x, inverse), 1);
    }
}

// By squaring, so that an even power is known not to be negative.
static void lower_power(TluFixer *self, int power) {
    TluHeld x = tlu_fixer_held(self, self->node->inputs[0]),
            y = power > 1 ? multiply(self, x, x) : x;
    y = power > 2 ? multiply(self, y, power == 4 ? y : x) : y;
    tlu_fixer_finish(self, output_of(self), y, 1);
}

static int largest_scale(TluFixer *self) {
    int scale = 0;
    for (uint32_t i = 0; i < tlu_node_data_inputs(self->node); i++)
        if (self->node->inputs[i])
            scale = MAX(scale, tlu_fixer_scale(self, self->node->inputs[i]));
    return scale;
}

// Add, Sub, Max and Min, of any number of operands, and Mean.
static void lower_chain(TluFixer *self) {
    const TluNode *node = self->node;
    TluHeld y = {.scale = largest_scale(self)};
    y.integer = tlu_fixer_raised(self, node->inputs[0], y.scale);
    for (uint32_t i = 1; i < node->input_count; i++)
        y = combine(self, node->op->primitive, y.integer,
                    tlu_fixer_raised(self, node->inputs[i], y.scale), y.scale);
    tlu_fixer_finish(self, output_of(self), y,
                     g_str_equal(node->op->name, "Mean") ? node->input_count : 1);
}

// An op whose own formula holds at any one scale, or whose operands are integers anyway.
static void lower_as_it_is(TluFixer *self) {
    const TluNode *node = self->node;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluValue *inputs[MAX_OPERANDS], *output = output_of(self);
    TluRef args[MAX_OPERANDS] = {0};
    uint32_t count = 0;
    int scale = largest_scale(self);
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
    tlu_fixer_program(self, &TLU_COMPUTE, inputs, count, builder, result, y.integer)->demand =
        tlu_node_is_nonlinear(node) ? TLU_COMPARES : TLU_NO_DEMAND;
    if (!is_integer)
        tlu_fixer_finish(self, output, y, 1);
}

static void lower_copy(TluFixer *self) {
    TluValue *input = self->node->inputs[0];
    int scale =
        MAX(tlu_fixer_scale(self, input), tlu_node_is_first_state(self->node) ? self->target : 0);
    tlu_fixer_keep(self, output_of(self), (TluHeld){tlu_fixer_raised(self, input, scale), scale});
}

static bool is_named(const TluNode *node, const char *const *names) {
    return g_strv_contains(names, node->op->name);
}
#define IS_NAMED(node, ...) is_named(node, (const char *const[]){__VA_ARGS__, NULL})

static bool holds_at_any_scale(const TluNode *node) {
    if (tlu_type_is_integer(node->outputs[0]->type))
        return tlu_node_data_inputs(node) <= MAX_OPERANDS &&
               (node->outputs[0]->type == TLU_BOOL || !tlu_node_is_nonlinear(node));
    return IS_NAMED(node, "Abs", "Neg", "Relu", "Where") ||
           (IS_NAMED(node, "Clip") && !node->attribute_count);
}

void tlu_fixer_arithmetic(TluFixer *self) {
    const TluNode *node = self->node;
    TluPrimitive op = node->op->primitive;
    bool is_real = !tlu_type_is_integer(output_of(self)->type);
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
    else if (self->is_ezkl && IS_NAMED(node, "Reciprocal"))
        tlu_fixer_finish(self, output_of(self), tlu_fixer_inverse(self, node->inputs[0]), 1);
    else if (self->is_ezkl && IS_NAMED(node, "Cast", "Ceil", "Clip", "Floor", "Round", "Sign",
                                       "Sqrt", "ThresholdedRelu"))
        tlu_fixer_nonlinear(self, output_of(self));
    else if (self->is_ezkl)
        tlu_fixer_refuse(
            self, "tluforge does not know how ezkl would compute %s; spell it out in simpler ops",
            node->op_type);
    else
        tlu_fixer_refuse(self, "%s of several variables has no table in fixed point",
                         node->op_type);
}
