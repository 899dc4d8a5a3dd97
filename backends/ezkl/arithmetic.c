#include "backends/ezkl/printer.h"
#include "src/ops/op.h"
#include "src/program/interval.h"

static TluShape joint_shape(TluPrinted a, TluPrinted b) {
    tlu_shape_broadcast(&a.shape, &b.shape);
    return a.shape;
}

static TluPrinted as_booleans(TluPrinted x) {
    x.type = TLU_BOOL;
    return x;
}

static TluPrinted unary(TluPrinter *self, const char *op, TluPrinted x, int scale) {
    return TLU_PRINT_OP(self, op, x.shape, scale, tlu_print_floats(self, x, op, x.shape.rank));
}

TluPrinted tlu_print_binary(TluPrinter *self, const char *op, TluPrinted a, TluPrinted b) {
    bool compares = TLU_IS_ONE_OF(op, "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual");
    TluShape shape = joint_shape(a, b);
    int scale = g_str_equal(op, "Mul") ? a.scale + b.scale : a.constant ? b.scale : a.scale;
    if (!g_str_equal(op, "Mul"))
        a.scale = b.scale = scale;
    const char *first = tlu_print_floats(self, a, op, shape.rank);
    TluPrinted y = TLU_PRINT_OP(self, op, shape, compares ? 0 : scale, first,
                                tlu_print_floats(self, b, op, shape.rank));
    return compares ? as_booleans(y) : y;
}

// Applies a binary op to the integers and a number, whatever their scale.
static TluPrinted with(TluPrinter *self, const char *op, TluPrinted x, double integer) {
    TluPrinted y =
        tlu_print_binary(self, op, tlu_print_unshifted(x), tlu_print_number(self, integer, 0));
    return y.type == TLU_BOOL ? y : tlu_print_shifted(y, x.shift);
}

// Above the target, ezkl would rebase the result.
TluPrinted tlu_print_limit(TluPrinter *self, const char *op, TluPrinted x, double limit) {
    TluPrinted y = tlu_print_unshifted(x);
    if (y.scale > self->fixed->target)
        return x;
    if (limit != 0)
        return with(self, op, x, limit);
    bool is_upper = g_str_equal(op, "Min");
    y = unary(self, "Relu", is_upper ? unary(self, "Neg", y, y.scale) : y, y.scale);
    return tlu_print_shifted(is_upper ? unary(self, "Neg", y, y.scale) : y, x.shift);
}

static TluPrinted clamped(TluPrinter *self, TluPrinted x, TluRange range) {
    return tlu_print_limit(self, "Min", tlu_print_limit(self, "Max", x, (double)range.lo),
                           (double)range.hi);
}

TluPrinted tlu_print_wrapped(TluPrinter *self, TluPrinted indices, int64_t extent) {
    if (indices.range.lo >= 0 || indices.range.lo < -extent || indices.range.hi >= extent)
        return indices;
    TluPrinted turns = with(self, "Mul", with(self, "Less", indices, 0), (double)extent);
    tlu_print_repair(self, "an index that counts from the end is counted from the start");
    return clamped(self, tlu_print_binary(self, "Add", indices, turns), (TluRange){0, extent - 1});
}

TluPrinted tlu_print_booleans(TluPrinter *self, TluPrinted x) {
    if (!x.constant)
        return x.type == TLU_BOOL ? x : with(self, "Greater", x, 0);
    TluTensor *flags = tlu_tensor_new(self->maker->arena, TLU_BOOL, &x.constant->shape);
    tlu_tensor_copy(flags, 0, x.constant, 0, flags->count);
    self->size.parameters += (double)flags->count;
    return (TluPrinted){tlu_make_tensor(self->maker, flags), .type = TLU_BOOL, x.shape};
}

static TluPrinted logic(TluPrinter *self, const char *op, TluPrinted a, TluPrinted b) {
    const char *first = tlu_print_booleans(self, a).name;
    return as_booleans(
        TLU_PRINT_OP(self, op, joint_shape(a, b), 0, first, tlu_print_booleans(self, b).name));
}

static TluPrinted choice(TluPrinter *self, TluPrinted mask, TluPrinted yes, TluPrinted no,
                         int scale) {
    TluShape shape = joint_shape(yes, no);
    tlu_shape_broadcast(&shape, &mask.shape);
    yes.scale = no.scale = scale;
    const char *inputs[3] = {tlu_print_booleans(self, mask).name};
    inputs[1] = tlu_print_floats(self, yes, "Where", shape.rank);
    inputs[2] = tlu_print_floats(self, no, "Where", shape.rank);
    return tlu_print_op(self, "Where", inputs, 3, shape, scale);
}

// ezkl's own Equal gives its result the scale of its operands.
static TluPrinted equality(TluPrinter *self, TluPrinted a, TluPrinted b) {
    if (!(a.constant ? b : a).scale)
        return tlu_print_binary(self, "Equal", a, b);
    TluPrinted is_not_above = tlu_print_binary(self, "LessOrEqual", a, b);
    return logic(self, "And", is_not_above, tlu_print_binary(self, "GreaterOrEqual", a, b));
}

// ezkl cannot prove a quotient of exactly 1/2. Every divisor from half of that one up to it gives
// 1, and any larger one gives 0.
static TluPrinted reciprocal(TluPrinter *self, TluPrinted x, int scale) {
    double unit = ldexp(1, x.scale + scale);
    bool meets_tie = (double)x.range.lo <= 2 * unit && (double)x.range.hi >= 2 * unit;
    TluPrinted y =
        unary(self, "Reciprocal", meets_tie ? tlu_print_limit(self, "Min", x, unit) : x, scale);
    y = tlu_print_fence(self, y);
    if (!meets_tie)
        return y;
    tlu_print_repair(self, "its reciprocal is moved off a tie, which changes no output");
    TluPrinted z =
        choice(self, with(self, "Greater", x, 2 * unit), tlu_print_number(self, 0, 0), y, y.scale);
    z.is_wide = y.is_wide;
    return z;
}

// The whole part of a number, at scale 0, with the remainder and the lowest bit of that whole part.
typedef struct {
    TluPrinted whole, rest, is_odd;
} Parts;

// ezkl's own rounding ops need more digits than anything else does, and cannot lower a scale. So
// the whole part is found bit by bit, from an even number below the range.
static Parts split(TluPrinter *self, TluPrinted x, TluRange range) {
    double unit = ldexp(1, x.scale), least = 2 * floor((double)range.lo / unit / 2);
    Parts parts = {tlu_print_number(self, least, 0), .rest = with(self, "Sub", x, least * unit)};
    for (int bit = ilogb(fmax((double)range.hi / unit - least, 1)); bit >= 0; bit--) {
        parts.is_odd = with(self, "GreaterOrEqual", parts.rest, ldexp(unit, bit));
        TluPrinted taken = tlu_print_binary(self, "Mul", parts.is_odd,
                                            tlu_print_number(self, ldexp(unit, bit), x.scale));
        parts.rest = tlu_print_binary(self, "Sub", parts.rest, taken);
        parts.whole = tlu_print_binary(self, "Add", parts.whole,
                                       with(self, "Mul", parts.is_odd, ldexp(1, bit)));
    }
    return parts;
}

static TluPrinted whole_part(TluPrinter *self, const char *op, TluPrinted x) {
    Parts parts = split(self, x, x.range);
    if (g_str_equal(op, "Floor") || !x.scale)
        return parts.whole;
    if (g_str_equal(op, "Round")) { // a tie goes up only from an odd number
        TluPrinted nudge =
            tlu_print_binary(self, "Mul", parts.is_odd, tlu_print_number(self, 1, x.scale));
        parts.rest = tlu_print_binary(self, "Add", parts.rest, nudge);
    }
    TluPrinted goes_up =
        with(self, "Greater", parts.rest, g_str_equal(op, "Round") ? ldexp(1, x.scale - 1) : 0);
    if (g_str_equal(op, TLU_LABEL_TRUNCATE))
        goes_up = logic(self, "And", goes_up, with(self, "Less", x, 0));
    return tlu_print_binary(self, "Add", parts.whole, goes_up);
}

// The clamp tells an analysis of the export what the bits cannot.
static TluPrinted rounded(TluPrinter *self, const char *op, TluPrinted x, int scale) {
    TluPrinted y = whole_part(self, op, x);
    if (scale)
        y = tlu_print_binary(self, "Mul", y, tlu_print_number(self, ldexp(1, scale), scale));
    return clamped(self, y, self->printed[self->node->id].range);
}

static TluPrinted power(TluPrinter *self, TluPrinted x, const TluLabel *label) {
    const char *base = tlu_print_floats(self, x, "Pow", x.shape.rank);
    tlu_print_count(self, (TluEzklCells){fminf(fabsf(label->exponent), 64), 0},
                    (double)tlu_shape_count(&x.shape));
    self->size.parameters++;
    return TLU_PRINT_OP(self, "Pow", x.shape, label->scale, base,
                        tlu_make_number(self->maker, TLU_FLOAT32, label->exponent));
}

static TluPrinted compute_unary(TluPrinter *self, const TluLabel *label, TluPrinted x) {
    const char *op = label->op;
    if (g_str_equal(op, TLU_LABEL_RAISE)) {
        x.scale = label->scale;
        x.is_raised = true;
    }
    if (TLU_IS_ONE_OF(op, "Identity", TLU_LABEL_INPUT, TLU_LABEL_RAISE))
        return x;
    if (g_str_equal(op, TLU_LABEL_SHIFT))
        return tlu_print_shifted(x, label->scale - x.scale);
    if (TLU_IS_ONE_OF(op, "Abs", "Neg", "Relu", "Sign"))
        return unary(self, op, x, label->scale);
    if (g_str_equal(op, "Not"))
        return as_booleans(TLU_PRINT_OP(self, op, x.shape, 0, tlu_print_booleans(self, x).name));
    if (g_str_equal(op, "Pow"))
        return power(self, x, label);
    if (g_str_equal(op, "Reciprocal"))
        return reciprocal(self, x, label->scale);
    if (g_str_equal(op, "Sqrt"))
        return unary(self, op, x.range.lo < 0 ? tlu_print_limit(self, "Max", x, 0) : x,
                     label->scale);
    return TLU_IS_ONE_OF(op, "Ceil", "Floor", "Round", TLU_LABEL_TRUNCATE)
               ? rounded(self, op, x, label->scale)
               : tlu_print_refuse(self);
}

static TluPrinted compute_binary(TluPrinter *self, const TluLabel *label, TluPrinted a,
                                 TluPrinted b) {
    const char *op = label->op;
    if (TLU_IS_ONE_OF(op, "And", "Or", "Xor"))
        return logic(self, op, a, b);
    if (g_str_equal(op, "Equal"))
        return equality(self, a, b);
    if (TLU_IS_ONE_OF(op, "Max", "Min") && b.constant && !b.shape.rank && b.range.lo == 0 &&
        !a.is_raised && a.scale <= self->fixed->target)
        return tlu_print_limit(self, op, a, 0);
    if (g_str_equal(op, "Mul") && (a.constant || b.constant))
        (a.constant ? &a : &b)->scale = label->scale - (a.constant ? b : a).scale;
    return TLU_IS_ONE_OF(op, "Add", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max",
                         "Min", "Mul", "Sub")
               ? tlu_print_binary(self, op, a, b)
               : tlu_print_refuse(self);
}

TluPrinted tlu_print_compute(TluPrinter *self) {
    const TluNetNode *node = self->node;
    const TluLabel *label = node->label;
    if (!label || (node->type != TLU_INTEGER && !g_str_equal(label->op, TLU_LABEL_INPUT)))
        return tlu_print_refuse(self);
    if (label->repair)
        tlu_print_repair(self, label->repair);
    TluPrinted a = tlu_print_operand(self, 0);
    switch (node->operand_count) {
    case 1: return compute_unary(self, label, a);
    case 2: return compute_binary(self, label, a, tlu_print_operand(self, 1));
    default:
        return choice(self, a, tlu_print_operand(self, 1), tlu_print_operand(self, 2),
                      label->scale);
    }
}

static TluPrinted trimmed(TluPrinter *self, TluPrinted x, const TluSite *site) {
    double lo = tlu_interval_saturation(&site->program, site->params, -1),
           hi = tlu_interval_saturation(&site->program, site->params, 1);
    bool trims_below = x.range.lo < self->free_range.lo && (double)x.range.lo < lo;
    bool trims_above = x.range.hi > self->free_range.hi && (double)x.range.hi > hi;
    if (trims_below || trims_above)
        tlu_print_repair(self, TLU_TRIMMED);
    x = trims_below ? tlu_print_limit(self, "Max", x, lo) : x;
    return trims_above ? tlu_print_limit(self, "Min", x, hi) : x;
}

// Where no op has made ezkl rebase, a negation does. Ties go away from zero, so the sign is no
// matter.
static TluPrinted rebased(TluPrinter *self, TluPrinted x, int scale) {
    TluPrinted y = x.scale > scale ? unary(self, "Neg", unary(self, "Neg", x, x.scale), scale) : x;
    memcpy(y.is_assumed, x.is_assumed, sizeof x.is_assumed);
    y.is_wide = y.is_input = false;
    return y;
}

TluPrinted tlu_print_site(TluPrinter *self) {
    const TluLabel *label = self->node->label;
    TluPrinted x = tlu_print_operand(self, 0);
    if (!label)
        return tlu_print_refuse(self);
    if (g_str_equal(label->op, TLU_LABEL_REBASE))
        return rebased(self, x, label->scale);
    x = trimmed(self, x, tlu_plan_site(self->plan, (size_t)self->node->attributes[0]));
    return g_str_equal(label->op, "Pow") ? power(self, x, label)
                                         : unary(self, label->op, x, label->scale);
}
