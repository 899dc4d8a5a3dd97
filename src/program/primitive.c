#include "src/program/primitive.h"

#include <float.h>
#include <math.h>
#include <stdint.h>

#include "src/program/elementary.h"

_Static_assert(FLT_EVAL_METHOD == 0, "float and double must be computed in their own precision");
_Static_assert(sizeof 0.1 == sizeof(double), "-fsingle-precision-constant would change the tables");
#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ ||               \
    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__
#error "-ffast-math, -Ofast and their parts would change the tables; take them out of CFLAGS"
#endif

static const struct {
    const char *name;
    int arity;
} PRIMITIVES[TLU_OPCODES] = {
    [TLU_INPUT] = {"input", 0},
    [TLU_PARAM] = {"param", 0},
    [TLU_LITERAL] = {"literal", 0},
    [TLU_COPY] = {"copy", 1},
    [TLU_NEG] = {"neg", 1},
    [TLU_ABS] = {"abs", 1},
    [TLU_SQRT] = {"sqrt", 1},
    [TLU_FLOOR] = {"floor", 1},
    [TLU_CEIL] = {"ceil", 1},
    [TLU_TRUNC] = {"trunc", 1},
    [TLU_RINT] = {"rint", 1},
    [TLU_ADD] = {"add", 2},
    [TLU_SUB] = {"sub", 2},
    [TLU_MUL] = {"mul", 2},
    [TLU_DIV] = {"div", 2},
    [TLU_MIN] = {"min", 2},
    [TLU_MAX] = {"max", 2},
    [TLU_LESS] = {"less", 2},
    [TLU_LESS_EQUAL] = {"less_equal", 2},
    [TLU_EQUAL] = {"equal", 2},
    [TLU_AT_LEAST] = {"at_least", 2},
    [TLU_AT_MOST] = {"at_most", 2},
    [TLU_GUARD] = {"guard", 2},
    [TLU_SELECT] = {"select", 3},
    [TLU_FMOD] = {"fmod", 2},
    [TLU_SCALE] = {"scale", 2},
    [TLU_BIT_AND] = {"bit_and", 2},
    [TLU_BIT_OR] = {"bit_or", 2},
    [TLU_BIT_XOR] = {"bit_xor", 2},
    [TLU_EXP] = {"exp", 1},
    [TLU_EXPM1] = {"expm1", 1},
    [TLU_LOG] = {"log", 1},
    [TLU_LOG1P] = {"log1p", 1},
    [TLU_ERF] = {"erf", 1},
    [TLU_SIN] = {"sin", 1},
    [TLU_COS] = {"cos", 1},
    [TLU_TAN] = {"tan", 1},
    [TLU_ASIN] = {"asin", 1},
    [TLU_ACOS] = {"acos", 1},
    [TLU_ATAN] = {"atan", 1},
    [TLU_SINH] = {"sinh", 1},
    [TLU_COSH] = {"cosh", 1},
    [TLU_TANH] = {"tanh", 1},
    [TLU_ASINH] = {"asinh", 1},
    [TLU_ACOSH] = {"acosh", 1},
    [TLU_ATANH] = {"atanh", 1},
    [TLU_POW] = {"pow", 2},
    [TLU_BELOW] = {"below", 1},
    [TLU_ABOVE] = {"above", 1},
};

const char *tlu_primitive_name(TluPrimitive op) {
    return PRIMITIVES[op].name;
}

int tlu_primitive_arity(TluPrimitive op) {
    return PRIMITIVES[op].arity;
}

const char *tlu_precision_name(TluPrecision precision) {
    static const char *const NAMES[] = {"float64", "float32", "float16", "bfloat16"};
    return NAMES[precision];
}

static double round_to_format(double value, int digits, int least_exponent, double greatest) {
    if (!isfinite(value) || value == 0)
        return value;
    int exponent = ilogb(value);
    double spacing = ldexp(1, (exponent > least_exponent ? exponent : least_exponent) - digits + 1);
    double rounded = rint(value / spacing) * spacing;
    return fabs(rounded) > greatest ? copysign(INFINITY, value) : rounded;
}

// Never inlined, even at link time: GCC 12 drops two such roundings that it vectorises together.
__attribute__((noinline)) double tlu_round(double value, TluPrecision precision) {
    switch (precision) {
    case TLU_F32: return (float)value;
    case TLU_F16: return round_to_format(value, 11, -14, 65504);
    case TLU_BF16: return round_to_format(value, 8, -126, 0x1.fep127);
    default: return value;
    }
}

static double bitwise(TluPrimitive op, double a, double b) {
    if (!(fabs(a) < 0x1p53 && fabs(b) < 0x1p53))
        return NAN;
    int64_t x = (int64_t)a, y = (int64_t)b;
    return (double)(op == TLU_BIT_AND ? x & y : op == TLU_BIT_OR ? x | y : x ^ y);
}

double tlu_primitive_apply(TluPrimitive op, double a, double b, double c) {
    switch (op) {
    case TLU_COPY: return a;
    case TLU_NEG: return -a;
    case TLU_ABS: return fabs(a);
    case TLU_SQRT: return sqrt(a);
    case TLU_FLOOR: return floor(a);
    case TLU_CEIL: return ceil(a);
    case TLU_TRUNC: return trunc(a);
    case TLU_RINT: return rint(a);
    case TLU_ADD: return a + b;
    case TLU_SUB: return a - b;
    case TLU_MUL: return a * b;
    case TLU_DIV: return a / b;
    case TLU_MIN: return b < a || isnan(b) ? b : a;
    case TLU_MAX: return b > a || isnan(b) ? b : a;
    case TLU_LESS: return a < b;
    case TLU_LESS_EQUAL: return a <= b;
    case TLU_EQUAL: return a == b;
    case TLU_AT_LEAST: return a >= b ? a : NAN;
    case TLU_AT_MOST: return a <= b ? a : NAN;
    case TLU_GUARD: return isnan(b) ? b : a;
    case TLU_SELECT: return isnan(a) ? a : a != 0 ? b : c;
    case TLU_FMOD: return fmod(a, b);
    case TLU_SCALE: return isnan(b) ? b : ldexp(a, (int)fmax(fmin(b, 4096), -4096));
    case TLU_BIT_AND:
    case TLU_BIT_OR:
    case TLU_BIT_XOR: return bitwise(op, a, b);
    default: return tlu_elementary_exact(op, a, b);
    }
}
