#include "src/lower/ezkl/elementwise.h"

#include "src/lower/ezkl/integers.h"
#include "src/program/interval.h"

enum {
    MAX_POWER = 16,
    FREE_REACH =
        (1 << 14) - 8, // a table this wide costs no rows, since that of ezkl's digits is as long
};

static TluValue *input(const TluEzkl *self, uint32_t k) {
    return self->fixer->node->inputs[k];
}

static TluHeld operand(TluEzkl *self, uint32_t k) {
    return tlu_ezkl_operand(self, input(self, k), self->fixer->output->shape.rank);
}

static const char *op_of(const TluEzkl *self) {
    return self->fixer->node->op->name;
}

// Whether operand k is a constant that holds this number throughout, and enlarges nothing.
static bool holds(const TluEzkl *self, uint32_t k, double number) {
    return tlu_constant_number(input(self, k)) == number &&
           tlu_shape_fits(&input(self, k)->shape, &input(self, !k)->shape);
}

// A slice of a constant can be a special case to ezkl where the whole is not.
static void doubt_slices(const TluEzkl *self, const TluValue *constant, bool multiplies) {
    const TluTensor *tensor = constant->tensor;
    bool is_sliced = tensor && tensor->count > 1 && self->facts[self->fixer->output->id].is_sliced;
    for (int64_t i = 0; is_sliced && i < tensor->count; i++) {
        double x = tlu_tensor_get(tensor, i);
        if (x == 0 || (multiplies && x > 0 && fabs(remainder(log2(x), 1)) < 0x1p-16))
            tlu_ezkl_doubt(self,
                           "ezkl may slice its constant, and take a slice for a special case");
    }
}

static void lower_aligned(TluEzkl *self) {
    TluHeld operands[2];
    int scale = tlu_ezkl_align(self, self->fixer->node->inputs, 2, operands);
    if (scale && g_str_equal(op_of(self), "Equal"))
        tlu_ezkl_doubt(self, "ezkl gives the result of an Equal of fractions the wrong scale");
    scale = self->fixer->output->type == TLU_BOOL ? 0 : scale;
    tlu_ezkl_finish(self, tlu_ezkl_apply(self, op_of(self), operands, 2, scale), 1);
}

// Intervals cannot see that x - max(x) is at most 0. With both at one scale that holds exactly.
static void lower_below_greatest(TluEzkl *self) {
    TluHeld x = tlu_ezkl_rebased(self, input(self, 0));
    x = TLU_EZKL_APPLY(self, "Sub", x.scale, x, tlu_ezkl_held(self, input(self, 1)));
    x = TLU_EZKL_APPLY(self, "Min", x.scale, x, tlu_ezkl_number(self, 0, x.scale));
    x.integer->producer->is_implied = true;
    tlu_ezkl_keep(self, x);
}

// tract drops the addition of 0, so it raises no scale.
static void lower_sum(TluEzkl *self) {
    const TluFixer *fixer = self->fixer;
    const TluFact *fact = &fixer->facts[fixer->output->id];
    for (uint32_t k = fixer->node->op->primitive == TLU_SUB; k < 2; k++) {
        if (holds(self, k, 0)) {
            tlu_ezkl_keep(self, tlu_ezkl_held(self, input(self, !k)));
            return;
        }
        if (tlu_constant_number(input(self, k)) == 0)
            tlu_ezkl_doubt(self, "it adds 0 only to broadcast, and ezkl may drop it");
        if (tlu_fixer_scale(self->fixer, input(self, !k)) !=
            MIN(fixer->options->param_scale, fixer->options->target))
            doubt_slices(self, input(self, k), false);
    }
    (fact->hi == 0 ? lower_below_greatest : lower_aligned)(self);
}

static void lower_unary(TluEzkl *self) {
    TluHeld x = operand(self, 0);
    int scale = g_str_equal(op_of(self), "Sign") ? 0 : x.scale;
    tlu_ezkl_finish(self, TLU_EZKL_APPLY(self, op_of(self), scale, x), 1);
}

// The larger of x and 0 is a Relu to ezkl, and keeps the scale of x.
static void lower_max(TluEzkl *self) {
    uint32_t k = !input(self, 0)->is_constant;
    if (input(self, k)->is_constant && tlu_shape_count(&input(self, k)->shape) != 1)
        tlu_ezkl_doubt(self, "ezkl takes no Max with a constant of several elements");
    if (tlu_constant_number(input(self, k)) == 0 && !holds(self, k, 0))
        tlu_ezkl_doubt(self, "it broadcasts against 0, which ezkl may drop");
    if (!holds(self, k, 0)) {
        lower_aligned(self);
        return;
    }
    TluHeld x = tlu_ezkl_held(self, input(self, !k));
    tlu_ezkl_finish(self, TLU_EZKL_APPLY(self, "Relu", x.scale, x), 1);
}

static void lower_where(TluEzkl *self) {
    TluHeld operands[3] = {operand(self, 0)};
    int scale = tlu_ezkl_align(self, self->fixer->node->inputs + 1, 2, operands + 1);
    tlu_ezkl_finish(self, tlu_ezkl_apply(self, "Where", operands, 3, scale), 1);
}

// ezkl does not rebase an integer that it has only shifted. Whatever reads it next does.
void tlu_ezkl_finish_scaled(TluEzkl *self, TluHeld x, TluValue *factor) {
    TluHeld y = tlu_ezkl_scale_by(self, x, factor);
    if (y.integer == x.integer || g_str_equal(y.integer->label->op, TLU_LABEL_SHIFT))
        tlu_ezkl_keep(self, y);
    else
        tlu_ezkl_finish(self, y, 1);
}

static void lower_product(TluEzkl *self) {
    uint32_t k = !input(self, 0)->is_constant;
    if (input(self, k)->is_constant) {
        doubt_slices(self, input(self, k), true);
        tlu_ezkl_finish_scaled(self, operand(self, !k), input(self, k));
        return;
    }
    TluHeld a = operand(self, 0), b = operand(self, 1);
    tlu_ezkl_finish(self, TLU_EZKL_APPLY(self, "Mul", a.scale + b.scale, a, b), 1);
}

// The argument of a function that is computed in float64.
static TluRef emit_real(TluBuilder *builder, int scale) {
    return tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), ldexp(1, -scale));
}

// The operand of such a function. A repair gives whole numbers a fraction, which the result needs.
static TluHeld real_operand(TluEzkl *self) {
    const TluFixedOptions *options = self->fixer->options;
    if (!self->repairs)
        return operand(self, 0);
    TluHeld x = tlu_ezkl_rebased(self, input(self, 0));
    TluHeld one = tlu_ezkl_number(self, ldexp(1, options->target), options->target);
    return x.scale ? x : TLU_EZKL_APPLY(self, "Mul", options->target, x, one);
}

// A floor under a divisor or a logarithm's operand, if that is a norm or is 0 only by rounding.
static TluHeld floored(const TluEzkl *self, TluHeld x, bool is_divisor) {
    const TluValue *value = input(self, 0);
    TluTrait trait = self->fixer->facts[value->id].trait;
    bool is_norm = is_divisor && (trait == TLU_TRAIT_SQUARED_NORM || trait == TLU_TRAIT_NORM);
    return self->repairs && (is_norm || self->facts[value->id].sign == TLU_POSITIVE)
               ? tlu_ezkl_guard(
                     self, x, "Max", 1, 1,
                     "a value that it divides by, or takes the logarithm of, is raised to one step where it rounds to 0")
               : x;
}

static void finish_real(TluEzkl *self, const TluBuilder *builder, TluRef y, TluHeld x, int scale) {
    TluHeld result = tlu_ezkl_program(self, &TLU_COMPUTE, builder, y, &x, 1, scale);
    tlu_ezkl_finish(self, tlu_ezkl_label(self, result, op_of(self)), 1);
}

// At 0 there is no proof, which limits.c reports. Elsewhere |1 / x| is at most 2^scale.
static void lower_reciprocal(TluEzkl *self) {
    const TluFixedOptions *options = self->fixer->options;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluHeld x = self->repairs ? tlu_ezkl_rebased(self, input(self, 0)) : operand(self, 0);
    int scale = MAX(x.scale, MAX(options->scale, options->param_scale));
    TluRef real = emit_real(builder, x.scale);
    TluRef y = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 1), real);
    y = tlu_emit_with(builder, TLU_MIN, y, ldexp(1, x.scale));
    y = tlu_emit_with(builder, TLU_MAX, y, -ldexp(1, x.scale));
    finish_real(self, builder, tlu_emit_fixed(builder, y, scale), floored(self, x, true), scale);
}

// The root of a negative number is 0 to ezkl.
static void lower_root(TluEzkl *self) {
    const TluFixer *fixer = self->fixer;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluHeld x = self->repairs ? real_operand(self) : tlu_ezkl_rebased(self, input(self, 0));
    if (self->facts[fixer->output->id].is_inverted && fixer->groups[fixer->output->id].uses == 1)
        x = floored(self, x, true);
    TluRef y = tlu_emit1(builder, TLU_SQRT,
                         tlu_emit_with(builder, TLU_MAX, emit_real(builder, x.scale), 0));
    finish_real(self, builder, tlu_emit_fixed(builder, y, x.scale), x, x.scale);
}

static void lower_rounding(TluEzkl *self) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluHeld x = tlu_ezkl_rebased(self, input(self, 0));
    TluRef y = tlu_emit1(builder, self->fixer->node->op->primitive, emit_real(builder, x.scale));
    if (!x.scale)
        tlu_ezkl_doubt(self, "ezkl cannot round a whole number");
    finish_real(self, builder, tlu_emit_fixed(builder, y, x.scale), x, x.scale);
}

static void lower_cast(TluEzkl *self) {
    TluType from = input(self, 0)->type, to = self->fixer->output->type;
    TluHeld x = tlu_ezkl_held(self, input(self, 0));
    if (tlu_type_is_float(to) || from == TLU_BOOL || (!x.scale && to != TLU_BOOL)) {
        tlu_ezkl_keep(self, x);
        return;
    }
    tlu_ezkl_doubt(self, "ezkl's Cast to an integer is a floor, and keeps the scale");
    x = tlu_ezkl_rebased(self, input(self, 0));
    if (to == TLU_BOOL) {
        x = TLU_EZKL_APPLY(self, "Abs", x.scale, x);
        tlu_ezkl_keep(self,
                      TLU_EZKL_APPLY(self, "Greater", 0, x, tlu_ezkl_number(self, 0, x.scale)));
        return;
    }
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef y = tlu_emit_with(builder, TLU_ADD,
                             tlu_emit1(builder, TLU_TRUNC, emit_real(builder, x.scale)), 0);
    x = tlu_ezkl_program(self, &TLU_COMPUTE, builder, y, &x, 1, 0);
    tlu_ezkl_keep(self, tlu_ezkl_label(self, x, TLU_LABEL_TRUNCATE));
}

// ezkl's Exp has the base e rounded to float32.
static TluRef emit_function(const TluEzkl *self, TluBuilder *builder, TluRef x, double exponent) {
    const TluNode *node = self->fixer->node;
    if (node->op->primitive == TLU_EXP)
        return tlu_emit2(builder, TLU_POW, tlu_emit_literal(builder, (float)G_E), x);
    TluRef args[] = {x, node->input_count > 1 ? tlu_emit_literal(builder, exponent) : 0};
    return node->op->lower(&(TluLowering){builder, node, args, true});
}

// In a model that is only being read, this keeps a table that fails anyway small enough to build.
static TluHeld trimmed(const TluEzkl *self, TluHeld x, const TluBuilder *builder, TluRef y) {
    TluProgram program = tlu_builder_finish(builder, self->fixer->graph->arena, y, 1, 0);
    TluRange slack = self->repairs ? (TluRange){-FREE_REACH, FREE_REACH}
                                   : tlu_range_hull(self->fixer->settings->ezkl.lookup_range,
                                                    tlu_range_of_bits(16));
    x = tlu_ezkl_guard(self, x, "Max", tlu_interval_saturation(&program, NULL, -1),
                       (double)slack.lo, TLU_TRIMMED);
    return tlu_ezkl_guard(self, x, "Min", tlu_interval_saturation(&program, NULL, 1),
                          (double)slack.hi, TLU_TRIMMED);
}

static void look_up(TluEzkl *self, double exponent) {
    TluArena *arena = self->fixer->graph->arena;
    const TluNode *node = self->fixer->node;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluHeld x = real_operand(self);
    TluRef y = emit_function(self, builder, emit_real(builder, x.scale), exponent);
    y = tlu_emit_fixed(builder, y, x.scale);
    if (node->op->primitive == TLU_LOG || exponent < 0)
        x = floored(self, x, exponent < 0);
    if (x.scale <= self->fixer->options->target) // or else ezkl would rebase the clamp
        x = trimmed(self, x, builder, y);
    x = tlu_ezkl_label(self, tlu_ezkl_program(self, &TLU_LOOK_UP, builder, y, &x, 1, x.scale),
                       op_of(self));
    ((TluLabel *)x.integer->label)->exponent = (float)exponent;
    GPtrArray *fused = tlu_arena_pointers(arena);
    g_ptr_array_add(fused, (TluNode *)node);
    x.integer->producer->fused = fused;
    self->rebases++;
    tlu_ezkl_finish(self, x, 1);
}

static void lower_lookup(TluEzkl *self) {
    look_up(self, 0);
}

// A whole power is one product, with no rebase inside it.
static void lower_power(TluEzkl *self) {
    double exponent = tlu_constant_number(input(self, 1));
    if (input(self, 0)->is_constant || !isfinite(exponent) || !holds(self, 1, exponent) ||
        (exponent == floor(exponent) && (exponent < 2 || exponent > MAX_POWER))) {
        tlu_fixer_refuse(self->fixer,
                         "its exponent must be one constant, and at most %d if it is whole",
                         MAX_POWER);
        return;
    }
    if (exponent != floor(exponent)) {
        look_up(self, (float)exponent);
        return;
    }
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluHeld x = operand(self, 0);
    TluRef base = tlu_emit_input(builder, 0), square = tlu_emit2(builder, TLU_MUL, base, base),
           y = square;
    for (int left = (int)exponent - 2; left > 0; left -= 2)
        y = tlu_emit2(builder, TLU_MUL, y, left > 1 ? square : base);
    x = tlu_ezkl_program(self, &TLU_COMPUTE, builder, y, &x, 1, x.scale * (int)exponent);
    ((TluLabel *)tlu_ezkl_label(self, x, "Pow").integer->label)->exponent = (float)exponent;
    tlu_ezkl_finish(self, x, 1);
}

static void lower_identity(TluEzkl *self) {
    tlu_ezkl_keep(self, tlu_ezkl_held(self, input(self, 0)));
}

typedef struct {
    const char *const *ops;
    void (*lower)(TluEzkl *self);
} Row;

#define OPS(...)                                                                                   \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }

static const Row ROWS[] = {
    {OPS("Add", "Sub"), lower_sum},
    {OPS("Mul"), lower_product},
    {OPS("Max"), lower_max},
    {OPS("And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Min", "Or", "Xor"),
     lower_aligned},
    {OPS("Abs", "Neg", "Not", "Relu", "Sign"), lower_unary},
    {OPS("Where"), lower_where},
    {OPS("Dropout", "Identity"), lower_identity},
    {OPS("Cast", "CastLike"), lower_cast},
    {OPS("Pow"), lower_power},
    // The rest are for floats.
    {OPS("Reciprocal"), lower_reciprocal},
    {OPS("Sqrt"), lower_root},
    {OPS("Ceil", "Floor", "Round"), lower_rounding},
    {OPS("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp",
         "HardSwish", "Log", "Sigmoid", "Sin", "Sinh", "Tan", "Tanh"),
     lower_lookup},
};

void tlu_ezkl_elementwise(TluEzkl *self) {
    bool is_float = tlu_type_is_float(self->fixer->output->type);
    for (const Row *row = ROWS; row < ROWS + G_N_ELEMENTS(ROWS); row++) {
        if (row->lower == lower_reciprocal && !is_float)
            break;
        if (g_strv_contains(row->ops, op_of(self))) {
            row->lower(self);
            return;
        }
    }
    tlu_fixer_refuse(self->fixer, "ezkl's ops cannot spell %s on %s", self->fixer->node->op_type,
                     tlu_type_name(input(self, 0)->type));
}
