// The scalar primitives that every op lowers to. Kernels, intervals, the reference evaluator and
// the artifact know only these. All values are float64, and NaN stands for an undefined integer.
#pragma once

#include <stdbool.h>

// Each instruction computes in float64, then rounds once to one of these.
typedef enum { TLU_F64, TLU_F32, TLU_F16, TLU_BF16, TLU_PRECISIONS } TluPrecision;

// Each row gives a primitive, its name, its arity, and its result from the operands a, b and c.
// `bitwise` works on two's complement integers, and gives NaN for an operand of 2^53 or more.
#define TLU_BASIC_PRIMITIVES(ROW)                                                                  \
    ROW(TLU_COPY, copy, 1, a)                                                                      \
    ROW(TLU_NEG, neg, 1, -a)                                                                       \
    ROW(TLU_ABS, abs, 1, fabs(a))                                                                  \
    ROW(TLU_SQRT, sqrt, 1, sqrt(a))                                                                \
    ROW(TLU_FLOOR, floor, 1, floor(a))                                                             \
    ROW(TLU_CEIL, ceil, 1, ceil(a))                                                                \
    ROW(TLU_TRUNC, trunc, 1, trunc(a))                                                             \
    ROW(TLU_RINT, rint, 1, rint(a))                                                                \
    ROW(TLU_ADD, add, 2, a + b)                                                                    \
    ROW(TLU_SUB, sub, 2, a - b)                                                                    \
    ROW(TLU_MUL, mul, 2, (a * b))                                                                  \
    ROW(TLU_DIV, div, 2, a / b)                                                                    \
    ROW(TLU_MIN, min, 2, b < a || isnan(b) ? b : a)                                                \
    ROW(TLU_MAX, max, 2, b > a || isnan(b) ? b : a)                                                \
    ROW(TLU_LESS, less, 2, a < b)                                                                  \
    ROW(TLU_LESS_EQUAL, less_equal, 2, a <= b)                                                     \
    ROW(TLU_EQUAL, equal, 2, a == b)                                                               \
    ROW(TLU_AT_LEAST, at_least, 2, a >= b ? a : NAN)                                               \
    ROW(TLU_AT_MOST, at_most, 2, a <= b ? a : NAN)                                                 \
    ROW(TLU_GUARD, guard, 2, isnan(b) ? b : a)                                                     \
    ROW(TLU_SELECT, select, 3, isnan(a) ? a : a != 0 ? b : c)                                      \
    ROW(TLU_FMOD, fmod, 2, fmod(a, b))                                                             \
    ROW(TLU_SCALE, scale, 2, isnan(b) ? b : ldexp(a, (int)fmax(fmin(b, 4096), -4096)))             \
    ROW(TLU_BIT_AND, bit_and, 2, bitwise(TLU_BIT_AND, a, b))                                       \
    ROW(TLU_BIT_OR, bit_or, 2, bitwise(TLU_BIT_OR, a, b))                                          \
    ROW(TLU_BIT_XOR, bit_xor, 2, bitwise(TLU_BIT_XOR, a, b))

// These are correctly rounded. Each row gives a primitive, its name in libm, MPFR and SLEEF, its
// arity, the accuracy of the SLEEF variant to use, and then the fields of a TluElementary.
#define TLU_ELEMENTARY_FUNCTIONS(ROW)                                                              \
    ROW(TLU_EXP, exp, 1, u10, TLU_RISING, -INFINITY, INFINITY, 0, INFINITY)                        \
    ROW(TLU_EXPM1, expm1, 1, u10, TLU_RISING, -INFINITY, INFINITY, -1, INFINITY)                   \
    ROW(TLU_LOG, log, 1, u35, TLU_RISING, 0, INFINITY, -INFINITY, INFINITY)                        \
    ROW(TLU_LOG1P, log1p, 1, u10, TLU_RISING, -1, INFINITY, -INFINITY, INFINITY)                   \
    ROW(TLU_ERF, erf, 1, u10, TLU_RISING, -INFINITY, INFINITY, -1, 1)                              \
    ROW(TLU_SIN, sin, 1, u35, TLU_TURNING, -DBL_MAX, DBL_MAX, -1, 1)                               \
    ROW(TLU_COS, cos, 1, u35, TLU_TURNING, -DBL_MAX, DBL_MAX, -1, 1)                               \
    ROW(TLU_TAN, tan, 1, u35, TLU_TURNING, -DBL_MAX, DBL_MAX, -INFINITY, INFINITY)                 \
    ROW(TLU_ASIN, asin, 1, u35, TLU_RISING, -1, 1, -2, 2)                                          \
    ROW(TLU_ACOS, acos, 1, u35, TLU_FALLING, -1, 1, 0, 4)                                          \
    ROW(TLU_ATAN, atan, 1, u35, TLU_RISING, -INFINITY, INFINITY, -2, 2)                            \
    ROW(TLU_SINH, sinh, 1, u35, TLU_RISING, -INFINITY, INFINITY, -INFINITY, INFINITY)              \
    ROW(TLU_COSH, cosh, 1, u35, TLU_TURNING, -INFINITY, INFINITY, 1, INFINITY)                     \
    ROW(TLU_TANH, tanh, 1, u35, TLU_RISING, -INFINITY, INFINITY, -1, 1)                            \
    ROW(TLU_ASINH, asinh, 1, u10, TLU_RISING, -INFINITY, INFINITY, -INFINITY, INFINITY)            \
    ROW(TLU_ACOSH, acosh, 1, u10, TLU_RISING, 1, INFINITY, 0, INFINITY)                            \
    ROW(TLU_ATANH, atanh, 1, u10, TLU_RISING, -1, 1, -INFINITY, INFINITY)                          \
    ROW(TLU_POW, pow, 2, u10, TLU_TURNING, -INFINITY, INFINITY, -INFINITY, INFINITY)

#define TLU_OPERANDS_1 a
#define TLU_OPERANDS_2 a, b
#define TLU_PRIMITIVE_ID(op, ...) op,

// The artifact stores these numbers, so a new primitive must come last.
typedef enum {
    TLU_INPUT,                                 // the input whose number is the first operand
    TLU_PARAM,                                 // the parameter whose number is the first operand
    TLU_LITERAL,                               // the instruction's `value`
    TLU_BASIC_PRIMITIVES(TLU_PRIMITIVE_ID)     // TLU_COPY to TLU_BIT_XOR
    TLU_ELEMENTARY_FUNCTIONS(TLU_PRIMITIVE_ID) // TLU_EXP to TLU_POW
    TLU_PRIMITIVES,
    // Only kernels use these two. Each turns an estimate into a bound on the true value.
    TLU_BELOW = TLU_PRIMITIVES,
    TLU_ABOVE,
    TLU_OPCODES,
} TluPrimitive;

const char *tlu_primitive_name(TluPrimitive op);
const char *tlu_precision_name(TluPrecision precision);

// Returns how many earlier instructions the primitive reads.
int tlu_primitive_arity(TluPrimitive op);

static inline bool tlu_primitive_is_elementary(TluPrimitive op) {
    return op >= TLU_EXP && op < TLU_PRIMITIVES;
}

// Rounds to nearest, ties to even, with the format's own overflow and subnormals.
double tlu_round(double value, TluPrecision precision);
