#include "src/program/interval.h"

#include <math.h>

static const TluInterval ALWAYS_NAN = {INFINITY, -INFINITY, true, TLU_TURNING};
static const TluInterval ANYTHING = {-INFINITY, INFINITY, true, TLU_TURNING};

TluInterval tlu_interval(double lo, double hi) {
    return (TluInterval){lo, hi, false, lo == hi ? TLU_FLAT : TLU_RISING};
}

static TluInterval point(double value) {
    return isnan(value) ? ALWAYS_NAN : (TluInterval){value, value, false, TLU_FLAT};
}

static bool holds_zero(TluInterval x) {
    return x.lo <= 0 && x.hi >= 0;
}

static bool reaches_infinity(TluInterval x) {
    return isinf(x.lo) || isinf(x.hi);
}

// Whether x is one exact value. Zero never is, because an interval cannot tell -0 from 0.
static bool is_known(TluInterval x) {
    return x.lo == x.hi && x.lo != 0 && !x.maybe_nan;
}

static TluTrend reversed(TluTrend trend) {
    return trend == TLU_RISING ? TLU_FALLING : trend == TLU_FALLING ? TLU_RISING : trend;
}

// The trend of a function that rises with each of two arguments.
static TluTrend together(TluTrend a, TluTrend b) {
    return a == TLU_FLAT || a == b ? b : b == TLU_FLAT ? a : TLU_TURNING;
}

// The trend of outer(inner(x)).
static TluTrend composed(TluTrend outer, TluTrend inner) {
    if (inner == TLU_FLAT || outer == TLU_RISING)
        return inner;
    return outer == TLU_FALLING ? reversed(inner) : TLU_TURNING;
}

// The trend of factor * x as x rises.
static TluTrend slope(TluInterval factor) {
    return factor.lo >= 0 ? TLU_RISING : factor.hi <= 0 ? TLU_FALLING : TLU_TURNING;
}

static TluInterval negate(TluInterval a) {
    return (TluInterval){-a.hi, -a.lo, a.maybe_nan, reversed(a.trend)};
}

static TluInterval absolute(TluInterval a) {
    if (a.lo >= 0)
        return a;
    if (a.hi <= 0)
        return negate(a);
    return (TluInterval){0, MAX(-a.lo, a.hi), a.maybe_nan, TLU_TURNING};
}

// Returns the part of `a` inside [lo, hi]. Values outside it become NaN.
static TluInterval restricted(TluInterval a, double lo, double hi) {
    return (TluInterval){MAX(a.lo, lo), MIN(a.hi, hi), a.maybe_nan || a.lo < lo || a.hi > hi,
                         a.trend};
}

static TluInterval rising(TluPrimitive op, TluInterval a) {
    if (tlu_interval_is_empty(a))
        return ALWAYS_NAN;
    return (TluInterval){tlu_primitive_apply(op, a.lo, 0, 0), tlu_primitive_apply(op, a.hi, 0, 0),
                         a.maybe_nan, a.trend};
}

static TluInterval hull(TluInterval a, TluInterval b) {
    return (TluInterval){MIN(a.lo, b.lo), MAX(a.hi, b.hi), a.maybe_nan || b.maybe_nan, TLU_TURNING};
}

static TluInterval add(TluInterval a, TluInterval b) {
    if ((a.hi == INFINITY && b.lo == -INFINITY) || (a.lo == -INFINITY && b.hi == INFINITY))
        return ANYTHING;
    return (TluInterval){a.lo + b.lo, a.hi + b.hi, false, together(a.trend, b.trend)};
}

static TluInterval spanning(double p, double q, double r, double s) {
    return (TluInterval){MIN(MIN(p, q), MIN(r, s)), MAX(MAX(p, q), MAX(r, s)), false, TLU_TURNING};
}

static TluInterval multiply(TluInterval a, TluInterval b) {
    if ((holds_zero(a) && reaches_infinity(b)) || (holds_zero(b) && reaches_infinity(a)))
        return ANYTHING;
    TluInterval result = spanning(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi);
    result.trend = together(composed(slope(b), a.trend), composed(slope(a), b.trend));
    return result;
}

static TluInterval divide(TluInterval a, TluInterval b) {
    if ((holds_zero(a) && holds_zero(b)) || (reaches_infinity(a) && reaches_infinity(b)))
        return a.lo == a.hi && b.lo == b.hi && a.lo == 0 ? ALWAYS_NAN : ANYTHING;
    TluInterval result = {-INFINITY, INFINITY, false, TLU_TURNING};
    if (!holds_zero(b)) {
        result = spanning(a.lo / b.lo, a.lo / b.hi, a.hi / b.lo, a.hi / b.hi);
        result.trend = together(composed(slope(b), a.trend), composed(slope(a), reversed(b.trend)));
    }
    return result;
}

static TluInterval minimum(TluInterval a, TluInterval b) {
    TluTrend trend = a.hi <= b.lo ? a.trend : b.hi <= a.lo ? b.trend : together(a.trend, b.trend);
    return (TluInterval){MIN(a.lo, b.lo), MIN(a.hi, b.hi), false, trend};
}

static TluInterval compare(TluPrimitive op, TluInterval a, TluInterval b, bool same) {
    bool numbers = !a.maybe_nan && !b.maybe_nan, always, never;
    if (tlu_interval_is_empty(a) || tlu_interval_is_empty(b))
        return point(0);
    if (same) {
        never = op == TLU_LESS;
        always = !never;
    } else if (op == TLU_EQUAL) {
        always = a.lo == a.hi && b.lo == b.hi && a.lo == b.lo;
        never = a.hi < b.lo || b.hi < a.lo;
    } else {
        always = op == TLU_LESS ? a.hi < b.lo : a.hi <= b.lo;
        never = op == TLU_LESS ? a.lo >= b.hi : a.lo > b.hi;
    }
    TluTrend trend = op == TLU_EQUAL ? TLU_TURNING : together(reversed(a.trend), b.trend);
    return (TluInterval){always && numbers, !never, false, trend};
}

static TluInterval at_least(TluInterval a, TluInterval b) {
    return (TluInterval){MAX(a.lo, b.lo), a.hi, a.lo < b.hi, a.trend};
}

static TluInterval choose(TluInterval condition, TluInterval yes, TluInterval no) {
    if (tlu_interval_is_empty(condition))
        return ALWAYS_NAN;
    TluInterval result = !holds_zero(condition)         ? yes
                         : condition.lo == condition.hi ? no
                                                        : hull(yes, no);
    result.maybe_nan |= condition.maybe_nan;
    return result;
}

static TluInterval remainder_of(TluInterval a, TluInterval b) {
    if (reaches_infinity(a) || holds_zero(b))
        return ANYTHING;
    double divisor = absolute(b).hi;
    TluInterval result = {a.lo < 0 ? MAX(a.lo, -divisor) : 0, a.hi > 0 ? MIN(a.hi, divisor) : 0,
                          false, TLU_TURNING};
    // The remainder is exact, so it rises with a until it wraps around. If `a` is shorter than one
    // period, a wrap would put the remainders of its ends out of order.
    double first = fmod(a.lo, divisor), last = fmod(a.hi, divisor);
    if (b.lo == b.hi && a.hi - a.lo < divisor && first <= last)
        result = (TluInterval){first, last, false, a.trend};
    return result;
}

static TluInterval scale(TluInterval a, TluInterval b) {
    TluInterval result = spanning(tlu_primitive_apply(TLU_SCALE, a.lo, b.lo, 0),
                                  tlu_primitive_apply(TLU_SCALE, a.lo, b.hi, 0),
                                  tlu_primitive_apply(TLU_SCALE, a.hi, b.lo, 0),
                                  tlu_primitive_apply(TLU_SCALE, a.hi, b.hi, 0));
    result.trend = together(a.trend, composed(slope(a), b.trend));
    return result;
}

static TluInterval bitwise(TluPrimitive op, TluInterval a, TluInterval b) {
    double reach = MAX(absolute(a).hi, absolute(b).hi);
    if (reach >= 0x1p53)
        return ANYTHING;
    double limit = reach < 1 ? 1 : ldexp(2, ilogb(reach));
    TluInterval result = {a.lo >= 0 && b.lo >= 0 ? 0 : -limit, limit - 1, false, TLU_TURNING};
    if (op == TLU_BIT_AND && (a.lo >= 0 || b.lo >= 0)) {
        result.lo = 0;
        result.hi = MIN(a.lo >= 0 ? a.hi : limit, b.lo >= 0 ? b.hi : limit);
    }
    return result;
}

static TluInterval widened(TluInterval estimates) {
    estimates.lo = tlu_estimate_below(estimates.lo);
    estimates.hi = -tlu_estimate_below(-estimates.hi);
    return estimates;
}

static double estimate(TluPrimitive op, double x) {
    return fabs(x) <= TLU_ESTIMATE_REACH ? tlu_elementary_estimate(op, x, 0)
                                         : tlu_elementary_exact(op, x, 0);
}

// Returns the trend of sin, cos or tan over `a`. Their turns and poles are zeros of a sine or
// cosine, which lie pi apart. A shorter interval has none if that has one sign at both ends.
static TluTrend periodic_trend(TluPrimitive op, TluInterval a) {
    if (!(a.hi - a.lo < 3))
        return TLU_TURNING;
    TluPrimitive derivative = op == TLU_COS ? TLU_SIN : TLU_COS;
    double first = estimate(derivative, a.lo), last = estimate(derivative, a.hi);
    if (!(first * last > 0x1p-60))
        return TLU_TURNING;
    return op == TLU_TAN || (first > 0) == (op == TLU_SIN) ? TLU_RISING : TLU_FALLING;
}

static TluInterval elementary(TluPrimitive op, TluInterval a) {
    const TluElementary *function = tlu_elementary(op);
    a = restricted(op == TLU_COSH ? absolute(a) : a, function->domain_lo, function->domain_hi);
    if (tlu_interval_is_empty(a))
        return ALWAYS_NAN;
    TluTrend trend = op == TLU_COSH                   ? TLU_RISING
                     : function->trend == TLU_TURNING ? periodic_trend(op, a)
                                                      : function->trend;
    TluInterval result = {function->range_lo, function->range_hi, a.maybe_nan,
                          composed(trend, a.trend)};
    if (trend != TLU_TURNING) {
        double first = estimate(op, a.lo), last = a.lo == a.hi ? first : estimate(op, a.hi);
        TluInterval bounds = widened(spanning(first, first, last, last));
        result.lo = MAX(result.lo, bounds.lo);
        result.hi = MIN(result.hi, bounds.hi);
    }
    return result;
}

// For a base that is not negative, a power is monotone in each argument alone.
static TluInterval positive_power(TluInterval a, TluInterval b) {
    double lo = fabs(a.lo), hi = fabs(a.hi);
    TluInterval result =
        widened(spanning(pow(lo, b.lo), pow(lo, b.hi), pow(hi, b.lo), pow(hi, b.hi)));
    result.lo = MAX(result.lo, 0);
    TluTrend with_exponent = lo >= 1 ? TLU_RISING : hi <= 1 ? TLU_FALLING : TLU_TURNING;
    result.trend = together(composed(slope(b), a.trend), composed(with_exponent, b.trend));
    return result;
}

static TluInterval power(TluInterval a, TluInterval b) {
    // NaN^0 and 1^NaN are 1, and the sign of a zero base can decide that of an infinite result.
    if (a.maybe_nan || b.maybe_nan || reaches_infinity(a) || reaches_infinity(b) ||
        (holds_zero(a) && b.lo < 0))
        return ANYTHING;
    if (a.lo >= 0)
        return positive_power(a, b);
    if (b.lo != b.hi)
        return ANYTHING;
    if (b.lo != rint(b.lo)) {
        TluInterval result = a.hi < 0 ? ALWAYS_NAN : positive_power(restricted(a, 0, INFINITY), b);
        result.maybe_nan = true;
        return result;
    }
    if (fmod(b.lo, 2) == 0)
        return positive_power(absolute(a), b);
    TluInterval left = negate(positive_power(negate(restricted(a, -INFINITY, 0)), b));
    return a.hi <= 0 ? left : hull(left, positive_power(restricted(a, 0, INFINITY), b));
}

// Handles the primitives that give NaN whenever an operand is NaN. The caller adds that case.
static TluInterval strict(TluPrimitive op, TluInterval a, TluInterval b, bool same) {
    switch (op) {
    case TLU_COPY:
    case TLU_GUARD: return a;
    case TLU_NEG: return negate(a);
    case TLU_ABS: return absolute(a);
    case TLU_SQRT: return rising(op, restricted(a, 0, INFINITY));
    case TLU_FLOOR:
    case TLU_CEIL:
    case TLU_TRUNC:
    case TLU_RINT: return rising(op, a);
    case TLU_ADD: return add(a, b);
    case TLU_SUB: return add(a, negate(b));
    case TLU_MUL: return same ? multiply(absolute(a), absolute(a)) : multiply(a, b);
    case TLU_DIV: return divide(a, b);
    case TLU_MIN: return minimum(a, b);
    case TLU_MAX: return negate(minimum(negate(a), negate(b)));
    case TLU_AT_LEAST: return at_least(a, b);
    case TLU_AT_MOST: return negate(at_least(negate(a), negate(b)));
    case TLU_FMOD: return remainder_of(a, b);
    case TLU_SCALE: return scale(a, b);
    case TLU_BIT_AND:
    case TLU_BIT_OR:
    case TLU_BIT_XOR:
        return is_known(a) && is_known(b) ? point(tlu_primitive_apply(op, a.lo, b.lo, 0))
                                          : bitwise(op, a, b);
    default: return elementary(op, a);
    }
}

static TluInterval apply(const TluInstruction *it, const TluInterval *values) {
    const TluRef *from = it->operands;
    TluInterval a = values[from[0]], b = tlu_primitive_arity(it->op) > 1 ? values[from[1]] : a;
    switch (it->op) {
    case TLU_LESS:
    case TLU_LESS_EQUAL:
    case TLU_EQUAL: return compare(it->op, a, b, from[0] == from[1]);
    case TLU_SELECT: return choose(a, b, values[from[2]]);
    case TLU_POW: return power(a, b);
    default: break;
    }
    if (tlu_interval_is_empty(a) || tlu_interval_is_empty(b))
        return ALWAYS_NAN;
    TluInterval result = strict(it->op, a, b, from[0] == from[1]);
    result.maybe_nan |= a.maybe_nan || b.maybe_nan;
    return result;
}

static TluInterval rounded(TluInterval x, TluPrecision precision) {
    if (tlu_interval_is_empty(x))
        return ALWAYS_NAN;
    if (precision != TLU_F64) {
        x.lo = tlu_round(x.lo, precision);
        x.hi = tlu_round(x.hi, precision);
    }
    x.trend = x.maybe_nan ? TLU_TURNING : x.lo == x.hi ? TLU_FLAT : x.trend;
    return x;
}

TluInterval tlu_interval_run(const TluProgram *program, const TluInterval *inputs,
                             const double *params, TluInterval *values) {
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        TluInterval value = it->op == TLU_INPUT     ? inputs[it->operands[0]]
                            : it->op == TLU_PARAM   ? point(params[it->operands[0]])
                            : it->op == TLU_LITERAL ? point(it->value)
                                                    : apply(it, values);
        values[at] = rounded(value, it->precision);
    }
    return values[program->length - 1];
}

static bool is_flat(const TluProgram *program, const double *params, double a, double b) {
    g_autofree TluInterval *scratch = g_new(TluInterval, program->length);
    TluInterval x = tlu_interval(fmin(a, b), fmax(a, b));
    TluInterval y = tlu_interval_run(program, &x, params, scratch);
    return y.lo == y.hi && !y.maybe_nan;
}

double tlu_interval_saturation(const TluProgram *program, const double *params, int direction) {
    double far = direction * 0x1p53, flat = far / 2, steep = -flat;
    if (!is_flat(program, params, flat, far))
        return far * INFINITY;
    while (fabs(flat - steep) > 1) {
        double middle = floor((steep + flat) / 2);
        *(is_flat(program, params, middle, far) ? &flat : &steep) = middle;
    }
    return flat;
}
