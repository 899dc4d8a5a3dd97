#include "src/program/primitive.h"

#include <float.h>
#include <math.h>
#include <stdint.h>

_Static_assert(FLT_EVAL_METHOD == 0, "float and double must be computed in their own precision");
_Static_assert(sizeof 0.1 == sizeof(double), "-fsingle-precision-constant would change the tables");
#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__ ||               \
    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__
#error "-ffast-math, -Ofast and their parts would change the tables; take them out of CFLAGS"
#endif

#define DESCRIBE(op, name, arity, ...) [op] = {#name, arity},
static const struct {
    const char *name;
    int arity;
} PRIMITIVES[TLU_OPCODES] = {[TLU_INPUT] = {"input", 0},
                             [TLU_PARAM] = {"param", 0},
                             [TLU_LITERAL] = {"literal", 0},
                             [TLU_BELOW] = {"below", 1},
                             [TLU_ABOVE] = {"above", 1},
                             TLU_BASIC_PRIMITIVES(DESCRIBE) TLU_ELEMENTARY_FUNCTIONS(DESCRIBE)};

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

// This must never be inlined: GCC 12 drops two such roundings if it vectorises them together.
__attribute__((noinline)) double tlu_round(double value, TluPrecision precision) {
    switch (precision) {
    case TLU_F32: return (float)value;
    case TLU_F16: return round_to_format(value, 11, -14, 65504);
    case TLU_BF16: return round_to_format(value, 8, -126, 0x1.fep127);
    default: return value;
    }
}
