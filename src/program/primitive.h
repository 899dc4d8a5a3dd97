// The scalar primitives that every op lowers to. Kernels, intervals, the reference evaluator and
// the artifact know only these. All values are float64; NaN stands for "undefined" in an integer.
#pragma once

#include <stdbool.h>

// Each instruction computes in float64, then rounds once to one of these.
typedef enum { TLU_F64, TLU_F32, TLU_F16, TLU_BF16, TLU_PRECISIONS } TluPrecision;

// The artifact stores these numbers, so new ones go last.
typedef enum {
    TLU_INPUT,   // source number `a`
    TLU_PARAM,   // the cell's constant number `a`
    TLU_LITERAL, // `value`
    TLU_COPY,    // a: just the rounding
    TLU_NEG,
    TLU_ABS,
    TLU_SQRT,
    TLU_FLOOR,
    TLU_CEIL,
    TLU_TRUNC,
    TLU_RINT, // to the nearest integer, ties to even
    TLU_ADD,
    TLU_SUB,
    TLU_MUL,
    TLU_DIV,
    TLU_MIN,        // NaN if either is; a on a tie
    TLU_MAX,        // likewise
    TLU_LESS,       // 1 or 0; 0 if either is NaN
    TLU_LESS_EQUAL, // likewise
    TLU_EQUAL,      // likewise
    TLU_AT_LEAST,   // a if a >= b, else NaN
    TLU_AT_MOST,    // a if a <= b, else NaN
    TLU_GUARD,      // a, or NaN if b is
    TLU_SELECT,     // b if a is not 0, else c; NaN if a is
    TLU_FMOD,       // as C's
    TLU_SCALE,      // a * 2^trunc(b)
    TLU_BIT_AND,    // on two's complement integers; NaN for operands of 2^53 or more
    TLU_BIT_OR,
    TLU_BIT_XOR,
    TLU_EXP, // from here on, the elementary functions, correctly rounded
    TLU_EXPM1,
    TLU_LOG,
    TLU_LOG1P,
    TLU_ERF,
    TLU_SIN,
    TLU_COS,
    TLU_TAN,
    TLU_ASIN,
    TLU_ACOS,
    TLU_ATAN,
    TLU_SINH,
    TLU_COSH,
    TLU_TANH,
    TLU_ASINH,
    TLU_ACOSH,
    TLU_ATANH,
    TLU_POW,
    TLU_PRIMITIVES,
    // Only inside kernels, and never stored: bounds on a true value that a is an estimate of.
    TLU_BELOW = TLU_PRIMITIVES,
    TLU_ABOVE,
    TLU_OPCODES,
} TluPrimitive;

const char *tlu_primitive_name(TluPrimitive op);
const char *tlu_precision_name(TluPrecision precision);

// How many earlier instructions it reads.
int tlu_primitive_arity(TluPrimitive op);

static inline bool tlu_primitive_is_elementary(TluPrimitive op) {
    return op >= TLU_EXP && op <= TLU_POW;
}

// To nearest, ties to even, with the format's own overflow and subnormals.
double tlu_round(double value, TluPrecision precision);

// The primitive's exact float64 result. Elementary functions go through MPFR and are slow.
double tlu_primitive_apply(TluPrimitive op, double a, double b, double c);
