#include "src/kernel/bracket.h"

#include <float.h>
#include <math.h>

#include "src/program/builder.h"
#include "src/program/elementary.h"

// A value is loose if it depends on an estimate. Otherwise it is exact, and lo equals hi. A loose
// value with NaN at either end is unknown, and every rule then gives a result with a NaN end too.
typedef struct {
    TluRef lo, hi;
    bool loose;
} Bounds;

typedef struct {
    TluBuilder *builder;
    bool is_fast;
    TluPrecision precision; // of the instruction being rewritten
} Rewriter;

static Bounds exactly(TluRef ref) {
    return (Bounds){ref, ref, false};
}

static Bounds between(TluRef lo, TluRef hi) {
    return (Bounds){lo, hi, true};
}

static TluRef emit(const Rewriter *to, TluPrimitive op, TluRef a, TluRef b) {
    TluRef second = tlu_primitive_arity(op) > 1 ? b : 0;
    return tlu_emit(to->builder, (TluInstruction){op, to->precision, {a, second}, 0});
}

// Emits the value if its bounds meet, and NaN otherwise.
static TluRef pinned(TluBuilder *builder, Bounds x) {
    if (x.lo == x.hi)
        return x.lo;
    return tlu_emit2(builder, TLU_AT_LEAST, x.lo, x.hi);
}

// Emits NaN unless the bounds exclude zero. They cannot tell which sign a zero has.
static TluRef away_from_zero(TluBuilder *builder, Bounds x) {
    TluRef gap = tlu_emit2(builder, TLU_MAX, x.lo, tlu_emit1(builder, TLU_NEG, x.hi));
    return tlu_emit_with(builder, TLU_AT_LEAST, gap, FLT_MIN);
}

static Bounds unknown_with(TluBuilder *builder, Bounds x, Bounds operand) {
    if (!operand.loose)
        return x;
    return between(tlu_emit2(builder, TLU_GUARD, x.lo, operand.lo),
                   tlu_emit2(builder, TLU_GUARD, x.hi, operand.hi));
}

// Operands strictly inside their bounds may give inf - inf or 0 * inf. The result's ends are then
// opposite infinities, so adding them reveals the NaN.
static Bounds without_hidden_nan(const Rewriter *to, Bounds x) {
    if (x.lo == x.hi)
        return x;
    return between(tlu_emit2(to->builder, TLU_GUARD, x.lo, emit(to, TLU_ADD, x.lo, x.hi)), x.hi);
}

static Bounds rising(const Rewriter *to, TluPrimitive op, Bounds a, Bounds b) {
    return between(emit(to, op, a.lo, b.lo), emit(to, op, a.hi, b.hi));
}

static Bounds swapped(Bounds x) {
    return (Bounds){x.hi, x.lo, x.loose};
}

static Bounds absolute(TluBuilder *builder, Bounds a) {
    if (!a.loose)
        return exactly(tlu_emit1(builder, TLU_ABS, a.lo));
    TluRef gap = tlu_emit2(builder, TLU_MAX, a.lo, tlu_emit1(builder, TLU_NEG, a.hi));
    return between(tlu_emit_with(builder, TLU_MAX, gap, 0),
                   tlu_emit2(builder, TLU_MAX, a.hi, tlu_emit1(builder, TLU_NEG, a.lo)));
}

static Bounds either(TluBuilder *builder, Bounds x, Bounds y) {
    return between(x.lo == y.lo ? x.lo : tlu_emit2(builder, TLU_MIN, x.lo, y.lo),
                   x.hi == y.hi ? x.hi : tlu_emit2(builder, TLU_MAX, x.hi, y.hi));
}

// A product or quotient takes its extremes where each operand is at one of its bounds.
static Bounds corners(const Rewriter *to, TluPrimitive op, Bounds a, Bounds b) {
    if (op == TLU_MUL && !a.loose) {
        Bounds factor = a;
        a = b;
        b = factor;
    }
    double factor;
    Bounds ends = rising(to, op, a, b);
    if (!b.loose && tlu_builder_literal(to->builder, b.lo, &factor) && isnormal(factor))
        return factor > 0 ? ends : swapped(ends);
    Bounds result = either(to->builder, ends, swapped(ends));
    if (a.loose && b.loose) {
        Bounds crossed = rising(to, op, a, swapped(b));
        result = either(to->builder, result, either(to->builder, crossed, swapped(crossed)));
    }
    if (op == TLU_DIV && b.loose)
        result.hi = tlu_emit2(to->builder, TLU_GUARD, result.hi, away_from_zero(to->builder, b));
    return without_hidden_nan(to, result);
}

static Bounds around(TluBuilder *builder, TluRef lo, TluRef hi) {
    return between(tlu_emit1(builder, TLU_BELOW, lo), tlu_emit1(builder, TLU_ABOVE, hi));
}

static Bounds elementary(const Rewriter *to, TluPrimitive op, Bounds a) {
    TluBuilder *builder = to->builder;
    const TluElementary *function = tlu_elementary(op);
    if (op == TLU_COSH)
        a = absolute(builder, a);
    else if (function->trend == TLU_TURNING)
        a = exactly(pinned(builder, a));
    else if (function->trend == TLU_FALLING)
        a = swapped(a);
    Bounds y = around(builder, tlu_emit1(builder, op, a.lo), tlu_emit1(builder, op, a.hi));
    if (to->is_fast)
        return y;
    return between(tlu_emit_with(builder, TLU_MAX, y.lo, function->range_lo),
                   tlu_emit_with(builder, TLU_MIN, y.hi, function->range_hi));
}

// A primitive that is not monotone gets a result only where the bounds of its operands meet.
static Bounds pointwise(TluBuilder *builder, TluPrimitive op, Bounds a, Bounds b) {
    TluRef x = pinned(builder, a), y = pinned(builder, b);
    if (op == TLU_POW && a.loose)
        x = tlu_emit2(builder, TLU_GUARD, x, away_from_zero(builder, a));
    TluRef value = tlu_emit2(builder, op, x, y);
    Bounds result = op == TLU_POW ? around(builder, value, value) : between(value, value);
    result = unknown_with(builder, result, (Bounds){x, x, a.loose});
    return unknown_with(builder, result, (Bounds){y, y, b.loose});
}

static Bounds rewrite(const Rewriter *to, TluPrimitive op, Bounds a, Bounds b, Bounds c) {
    TluBuilder *builder = to->builder;
    switch (op) {
    case TLU_COPY:
    case TLU_SQRT:
    case TLU_FLOOR:
    case TLU_CEIL:
    case TLU_TRUNC:
    case TLU_RINT:
    case TLU_MIN:
    case TLU_MAX:
    case TLU_GUARD: return rising(to, op, a, b);
    case TLU_NEG: return swapped(rising(to, op, a, b));
    case TLU_ABS: return absolute(builder, a);
    case TLU_ADD:
    case TLU_SUB: {
        Bounds sum = rising(to, op, a, op == TLU_SUB ? swapped(b) : b);
        return a.loose && b.loose ? without_hidden_nan(to, sum) : sum;
    }
    case TLU_MUL:
    case TLU_DIV: return corners(to, op, a, b);
    case TLU_AT_LEAST:
    case TLU_AT_MOST: return rising(to, op, a, swapped(b));
    case TLU_LESS:
    case TLU_LESS_EQUAL:
        return unknown_with(builder, unknown_with(builder, rising(to, op, swapped(a), b), a), b);
    case TLU_SELECT:
        return between(tlu_emit_select(builder, pinned(builder, a), b.lo, c.lo),
                       tlu_emit_select(builder, pinned(builder, a), b.hi, c.hi));
    default:
        return tlu_primitive_arity(op) == 1 ? elementary(to, op, a) : pointwise(builder, op, a, b);
    }
}

static Bounds translate(TluBuilder *builder, bool is_fast, TluInstruction it,
                        const Bounds *bounds) {
    Bounds operands[3] = {0};
    bool loose = tlu_primitive_is_elementary(it.op);
    for (int k = 0; k < tlu_primitive_arity(it.op); k++) {
        operands[k] = bounds[it.operands[k]];
        it.operands[k] = operands[k].lo;
        loose |= operands[k].loose;
    }
    if (!loose)
        return exactly(tlu_emit(builder, it));
    Rewriter to = {builder, is_fast, it.precision};
    Bounds result = rewrite(&to, it.op, operands[0], operands[1], operands[2]);
    result = between(tlu_emit_round(builder, result.lo, it.precision),
                     tlu_emit_round(builder, result.hi, it.precision));
    if (is_fast && it.precision != TLU_F64)
        result.lo = result.hi = tlu_emit_round(builder, pinned(builder, result), it.precision);
    return result;
}

TluBracket tlu_bracket(TluArena *arena, const TluProgram *original, bool is_fast) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autofree Bounds *bounds = g_new0(Bounds, original->length);
    bool *is_hoisted = tlu_new(arena, bool, original->length);
    for (TluRef at = 0; at < original->length; at++) {
        const TluInstruction *it = &original->code[at];
        is_hoisted[at] = it->op != TLU_INPUT;
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            is_hoisted[at] &= is_hoisted[it->operands[k]];
        bounds[at] = is_hoisted[at] && it->op != TLU_LITERAL
                         ? exactly(tlu_emit_param(builder, at, it->precision))
                         : translate(builder, is_fast, *it, bounds);
    }
    Bounds last = bounds[original->length - 1];
    TluRef result = pinned(builder, last);
    return (TluBracket){
        tlu_builder_finish(builder, arena, result, original->inputs, original->length),
        is_hoisted,
        last.loose,
    };
}
