// Programs, at a point and over ranges. Values come only from operations that IEEE 754 defines to
// the bit, and from MPFR. Rounding never reverses an order, so wherever the real operation is
// monotone the rounded one is too, and its values at the ends bound it with no outward rounding.
#include "check.h"

#include <float.h>
#include <mpfr.h>

_Static_assert(FLT_EVAL_METHOD == 0 && !__FINITE_MATH_ONLY__, "arithmetic must be IEEE 754's");

Range span(double a, double b) {
    return (Range){a < b ? a : b, a < b ? b : a, false};
}

Range point(double x) {
    return isnan(x) ? ANYTHING : (Range){x, x, false};
}

Range hull(Range a, Range b) {
    return (Range){a.lo < b.lo ? a.lo : b.lo, a.hi > b.hi ? a.hi : b.hi, a.nan || b.nan};
}

bool contains(Range outer, Range inner) {
    return outer.lo <= inner.lo && inner.hi <= outer.hi && (outer.nan || !inner.nan);
}

bool is_exact(Range x) {
    return -LIMIT < x.lo && x.hi < LIMIT;
}

int arity(int op) {
    return op <= LITERAL ? 0 : op == SELECT ? 3 : (op >= ADD && op < EXP) || op == POW ? 2 : 1;
}

void validate(Program program, int64_t inputs, int64_t params) {
    sane(program.count > 0);
    for (int64_t i = 0; i < program.count; i++) {
        Instruction it = program.code[i];
        require(it.op >= 0 && it.op <= POW, "the primitive %ld is unknown", it.op);
        require(it.precision >= 0 && it.precision <= 3, "precision %ld is unknown", it.precision);
        int64_t limit = it.op == INPUT ? inputs : it.op == PARAM ? params : i;
        for (int k = 0; k < (it.op < LITERAL ? 1 : arity(it.op)); k++)
            sane(it.operands[k] >= 0 && it.operands[k] < limit);
    }
}

// To float64, float32, float16 or bfloat16. Scaling by `unit` is exact, so this rounds only once.
static double rounded(double x, int64_t precision) {
    if (precision < 2 || x == 0 || !isfinite(x))
        return precision == 1 ? (float)x : x;
    int fraction = precision == 2 ? 10 : 7, top = precision == 2 ? 15 : 127;
    double unit = ldexp(1, (ilogb(x) > -top ? ilogb(x) : 1 - top) - fraction);
    x = rint(x / unit) * unit;
    return fabs(x) < ldexp(2, top) ? x : x * INFINITY;
}

// Behind a quantizer the same few arguments come again and again, so results are remembered.
static double elementary(int op, double a, double b) {
    static int (*const functions[])(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t) = {
        mpfr_exp,  mpfr_expm1, mpfr_log,   mpfr_log1p, mpfr_erf,  mpfr_sin,
        mpfr_cos,  mpfr_tan,   mpfr_asin,  mpfr_acos,  mpfr_atan, mpfr_sinh,
        mpfr_cosh, mpfr_tanh,  mpfr_asinh, mpfr_acosh, mpfr_atanh};
    static uint64_t keys[1 << 18][3];
    static double results[1 << 18];
    uint64_t key[3] = {[2] = op};
    memcpy(key, (double[]){a, b}, 2 * sizeof a);
    uint64_t slot = (op + (key[0] ^ key[0] >> 32)) * 0x9E3779B97F4A7C15 >> 46;
    if (!memcmp(keys[slot], key, sizeof key))
        return results[slot];
    MPFR_DECL_INIT(x, 53);
    MPFR_DECL_INIT(y, 53);
    mpfr_set_emin(-1073), mpfr_set_emax(1024);
    mpfr_set_d(x, a, MPFR_RNDN), mpfr_set_d(y, b, MPFR_RNDN);
    int side = op == POW ? mpfr_pow(x, x, y, MPFR_RNDN) : functions[op - EXP](x, x, MPFR_RNDN);
    mpfr_subnormalize(x, side, MPFR_RNDN);
    memcpy(keys[slot], key, sizeof key);
    return results[slot] = mpfr_get_d(x, MPFR_RNDN);
}

static inline double apply(int op, double a, double b) {
    bool are_words = op >= BIT_AND && fabs(a) < 0x1p63 && fabs(b) < 0x1p63;
    switch (op) {
    case COPY: return a;
    case NEG: return -a;
    case ABS: return fabs(a);
    case SQRT: return sqrt(a);
    case FLOOR: return floor(a);
    case CEIL: return ceil(a);
    case TRUNC: return trunc(a);
    case RINT: return rint(a);
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case MIN: return a < b || isnan(a) ? a : b;
    case MAX: return a > b || isnan(a) ? a : b;
    case LESS: return a < b;
    case LESS_EQUAL: return a <= b;
    case EQUAL: return a == b;
    case AT_LEAST: return a >= b ? a : NAN;
    case AT_MOST: return a <= b ? a : NAN;
    case GUARD: return isnan(b) ? b : a;
    case FMOD: return fmod(a, b);
    case SCALE: return isnan(b) ? b : ldexp(a, (int)fmax(-4096, fmin(b, 4096)));
    case BIT_AND: return are_words ? (double)((int64_t)a & (int64_t)b) : NAN;
    case BIT_OR: return are_words ? (double)((int64_t)a | (int64_t)b) : NAN;
    case BIT_XOR: return are_words ? (double)((int64_t)a ^ (int64_t)b) : NAN;
    default: return elementary(op, a, b);
    }
}

// For an op that is monotone in each operand. It is then defined throughout if it is at each
// corner, but for 0 times infinity.
static inline Range corners(int op, Range a, Range b) {
    Range result = {INFINITY, -INFINITY, a.nan || b.nan};
    for (int i = 0; i <= (a.lo < a.hi); i++)
        for (int j = 0; j <= (b.lo < b.hi); j++)
            result = hull(result, point(apply(op, i ? a.hi : a.lo, j ? b.hi : b.lo)));
    return result;
}

// For an op that is monotone on either side of a = 0.
static Range around_zero(int op, Range a, Range b) {
    return hull(corners(op, a, b), contains(a, ZERO) ? corners(op, ZERO, b) : NOTHING);
}

Range range_of(int op, Range a, Range b, Range c) {
    bool nan = a.nan || b.nan, is_point = a.lo == a.hi && b.lo == b.hi;
    bool is_monotone = op < FMOD || op == SCALE || op >= EXP;
    switch (op) {
    case ABS:
    case COSH: return around_zero(op, a, b);
    case MUL: // A zero inside either range may meet an infinity.
        return is_exact(hull(a, b)) ? corners(op, a, b)
                                    : hull(around_zero(op, a, b), around_zero(op, b, a));
    case DIV: return contains(b, ZERO) ? ANYTHING : corners(op, a, b);
    case POW:
        nan |= a.lo < 0 && (b.lo != b.hi || b.lo != floor(b.lo));
        return nan || (contains(a, ZERO) && b.lo < 0) ? ANYTHING : around_zero(op, a, b);
    case LESS:
    case LESS_EQUAL: return span(nan ? 0 : corners(op, a, b).lo, corners(op, a, b).hi);
    case EQUAL: return span(!nan && is_point && a.lo == b.lo, a.lo <= b.hi && b.lo <= a.hi);
    case AT_LEAST: return (Range){fmin(fmax(a.lo, b.lo), a.hi), a.hi, nan || a.lo < b.hi};
    case AT_MOST: return (Range){a.lo, fmax(fmin(a.hi, b.hi), a.lo), nan || a.hi > b.lo};
    case GUARD: return (Range){a.lo, a.hi, nan};
    case SELECT:
        c = !contains(a, ZERO) ? b : a.lo == a.hi ? c : hull(b, c);
        return (Range){c.lo, c.hi, c.nan || a.nan};
    case SIN:
    case COS:
    case TAN: // Turning points and poles lie pi apart, where the other function changes its sign.
        c = corners(op == COS ? SIN : COS, a, b);
        return a.hi - a.lo < 3 && !contains(c, ZERO) ? corners(op, a, b) : ANYTHING;
    default: return is_point || is_monotone ? corners(op, a, b) : ANYTHING;
    }
}

// Bounds on the result. At a point, each zero has its sign and the result is exact, or else NaN.
Range evaluate(Program program, const Range *inputs, bool at_point) {
    static Range *values;
    values = values ? values : allocate(file.code.count + file.net_code.count, sizeof *values);
    for (int64_t i = 0; i < program.count; i++) {
        const Instruction *it = &program.code[i];
        const int64_t *k = it->operands, op = it->op, n = arity(op);
        Range a = n ? values[*k] : ZERO, b = n > 1 ? values[k[1]] : ZERO, y;
        if (!n)
            y = op == INPUT ? inputs[*k] : point(op == PARAM ? program.params[*k] : it->value);
        else if (at_point && op != SELECT)
            y = point(apply(op, a.nan ? NAN : a.lo, b.nan ? NAN : b.lo));
        else if (op == MUL && k[0] == k[1])
            a = around_zero(ABS, a, ZERO), y = range_of(MUL, a, a, ZERO);
        else
            y = range_of(op, a, b, n > 2 ? values[k[2]] : ZERO);
        values[i] = (Range){rounded(y.lo, it->precision), rounded(y.hi, it->precision), y.nan};
    }
    return values[program.count - 1];
}

// Arithmetic on integers. Below 2^53 nothing was rounded, and beyond it no bound is claimed.
Range exactly(int op, Range a, Range b) {
    Range y = corners(op, a, b);
    return is_exact(hull(y, hull(a, b))) ? y : (Range){-INFINITY, INFINITY, a.nan || b.nan};
}
