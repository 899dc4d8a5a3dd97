#include "verify/reference.h"

#include <math.h>
#include <stdint.h> // before MPFR, which then declares its functions on intmax_t

#include <mpfr.h>

#define NEAREST MPFR_RNDN

// The exponents follow MPFR, in which a number is a fraction in [1/2, 1) times a power of two.
static const struct {
    mpfr_prec_t digits;
    mpfr_exp_t least_normal, greatest;
} FORMATS[] = {
    [TLU_F64] = {53, -1021, 1024},
    [TLU_F32] = {24, -125, 128},
    [TLU_F16] = {11, -13, 16},
    [TLU_BF16] = {8, -125, 128},
};

static int (*const UNARY[TLU_PRIMITIVES])(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t) = {
    [TLU_COPY] = mpfr_set,         [TLU_NEG] = mpfr_neg,          [TLU_ABS] = mpfr_abs,
    [TLU_SQRT] = mpfr_sqrt,        [TLU_FLOOR] = mpfr_rint_floor, [TLU_CEIL] = mpfr_rint_ceil,
    [TLU_TRUNC] = mpfr_rint_trunc, [TLU_RINT] = mpfr_rint,        [TLU_EXP] = mpfr_exp,
    [TLU_EXPM1] = mpfr_expm1,      [TLU_LOG] = mpfr_log,          [TLU_LOG1P] = mpfr_log1p,
    [TLU_ERF] = mpfr_erf,          [TLU_SIN] = mpfr_sin,          [TLU_COS] = mpfr_cos,
    [TLU_TAN] = mpfr_tan,          [TLU_ASIN] = mpfr_asin,        [TLU_ACOS] = mpfr_acos,
    [TLU_ATAN] = mpfr_atan,        [TLU_SINH] = mpfr_sinh,        [TLU_COSH] = mpfr_cosh,
    [TLU_TANH] = mpfr_tanh,        [TLU_ASINH] = mpfr_asinh,      [TLU_ACOSH] = mpfr_acosh,
    [TLU_ATANH] = mpfr_atanh,
};

static int (*const BINARY[TLU_PRIMITIVES])(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t) = {
    [TLU_ADD] = mpfr_add, [TLU_SUB] = mpfr_sub,   [TLU_MUL] = mpfr_mul,
    [TLU_DIV] = mpfr_div, [TLU_FMOD] = mpfr_fmod, [TLU_POW] = mpfr_pow,
};

typedef struct {
    TluScanner scanner;
    mpfr_ptr values;   // each in its instruction's precision
    double *constants; // that those were last set to, or NaN
    mpfr_t wide, nan;
} Reference;

// Gives `x`, which was rounded in direction `ternary`, the format's overflow and subnormals.
static void confine(mpfr_ptr x, int ternary, TluPrecision format) {
    if (!mpfr_regular_p(x) || (mpfr_get_exp(x) >= FORMATS[format].least_normal &&
                               mpfr_get_exp(x) <= FORMATS[format].greatest))
        return;
    mpfr_exp_t least = mpfr_get_emin(), greatest = mpfr_get_emax();
    mpfr_set_emin(FORMATS[format].least_normal - FORMATS[format].digits + 1);
    mpfr_set_emax(FORMATS[format].greatest);
    mpfr_subnormalize(x, mpfr_check_range(x, ternary, NEAREST), NEAREST);
    mpfr_set_emin(least);
    mpfr_set_emax(greatest);
}

static bool is_small(mpfr_srcptr x) {
    return mpfr_zero_p(x) || (mpfr_regular_p(x) && mpfr_get_exp(x) <= 53);
}

static int on_bits(Reference *self, TluPrimitive op, mpfr_srcptr a, mpfr_srcptr b) {
    if (!is_small(a) || !is_small(b))
        return mpfr_set(self->wide, self->nan, NEAREST);
    intmax_t x = mpfr_get_sj(a, MPFR_RNDZ), y = mpfr_get_sj(b, MPFR_RNDZ);
    return mpfr_set_sj(self->wide,
                       op == TLU_BIT_AND  ? x & y
                       : op == TLU_BIT_OR ? x | y
                                          : x ^ y,
                       NEAREST);
}

// Leaves the result in `wide`, and returns the direction in which it was rounded.
static int compute(Reference *self, TluPrimitive op, mpfr_srcptr a, mpfr_srcptr b) {
    if (UNARY[op])
        return UNARY[op](self->wide, a, NEAREST);
    if (BINARY[op])
        return BINARY[op](self->wide, a, b, NEAREST);
    switch (op) {
    case TLU_LESS: return mpfr_set_si(self->wide, mpfr_less_p(a, b) != 0, NEAREST);
    case TLU_LESS_EQUAL: return mpfr_set_si(self->wide, mpfr_lessequal_p(a, b) != 0, NEAREST);
    case TLU_EQUAL: return mpfr_set_si(self->wide, mpfr_equal_p(a, b) != 0, NEAREST);
    case TLU_SCALE:
        return mpfr_mul_2si(self->wide, mpfr_nan_p(b) ? b : a,
                            CLAMP(mpfr_get_si(b, MPFR_RNDZ), -4096, 4096), NEAREST);
    default: return on_bits(self, op, a, b);
    }
}

// Returns the result in float64. Some primitives only choose among their operands and NaN.
static mpfr_srcptr apply(Reference *self, TluPrimitive op, mpfr_srcptr a, mpfr_srcptr b,
                         mpfr_srcptr c) {
    switch (op) {
    case TLU_MIN: return mpfr_nan_p(b) || mpfr_less_p(b, a) ? b : a;
    case TLU_MAX: return mpfr_nan_p(b) || mpfr_greater_p(b, a) ? b : a;
    case TLU_AT_LEAST: return mpfr_greaterequal_p(a, b) ? a : self->nan;
    case TLU_AT_MOST: return mpfr_lessequal_p(a, b) ? a : self->nan;
    case TLU_GUARD: return mpfr_nan_p(b) ? b : a;
    case TLU_SELECT: return mpfr_nan_p(a) ? a : mpfr_zero_p(a) ? c : b;
    default: confine(self->wide, compute(self, op, a, b), TLU_F64); return self->wide;
    }
}

static void store(Reference *self, TluRef at, mpfr_srcptr value) {
    mpfr_ptr result = &self->values[at];
    confine(result, mpfr_set(result, value, NEAREST), self->scanner.program->code[at].precision);
}

static double evaluate(Reference *self, const int64_t *inputs) {
    for (TluRef at = 0; at < self->scanner.program->length; at++) {
        const TluInstruction *it = &self->scanner.program->code[at];
        if (it->op == TLU_INPUT) {
            mpfr_set_sj(self->wide, inputs[it->operands[0]], NEAREST);
            store(self, at, self->wide);
        } else if (it->op != TLU_PARAM && it->op != TLU_LITERAL) {
            mpfr_srcptr a = &self->values[it->operands[0]], b = &self->values[it->operands[1]];
            store(self, at, apply(self, it->op, a, b, &self->values[it->operands[2]]));
        }
    }
    return mpfr_get_d(&self->values[self->scanner.program->length - 1], NEAREST);
}

// Most scans are of one point, and most constants are those of the scan before.
static void load_constants(Reference *self) {
    for (TluRef at = 0; at < self->scanner.program->length; at++) {
        const TluInstruction *it = &self->scanner.program->code[at];
        if (it->op != TLU_PARAM && it->op != TLU_LITERAL)
            continue;
        double value = it->op == TLU_PARAM ? self->scanner.params[it->operands[0]] : it->value;
        if (value == self->constants[at] && !signbit(value) == !signbit(self->constants[at]))
            continue;
        mpfr_set_d(self->wide, self->constants[at] = value, NEAREST);
        store(self, at, self->wide);
    }
}

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    Reference *self = (Reference *)scanner;
    load_constants(self);
    int64_t inputs[2] = {line->fixed};
    for (uint64_t i = 0; i < line->count; i++) {
        inputs[scanner->program->inputs - 1] = line->start + (int64_t)i * line->stride;
        sink->run(sink, evaluate(self, inputs), 1);
    }
    scanner->evaluated += line->count;
    return line->count;
}

static void init_number(TluArena *arena, mpfr_ptr number, TluPrecision format) {
    mpfr_init2(tlu_arena_own(arena, number, mpfr_clear), FORMATS[format].digits);
}

TluScanner *tlu_reference_new(TluArena *arena, const TluProgram *program) {
    Reference *self = tlu_new(arena, Reference, 1);
    self->scanner = (TluScanner){scan, program, .allowance = UINT64_MAX};
    self->values = tlu_arena_alloc(arena, program->length, sizeof(mpfr_t));
    self->constants = tlu_new(arena, double, program->length);
    for (TluRef at = 0; at < program->length; at++) {
        init_number(arena, &self->values[at], program->code[at].precision);
        self->constants[at] = NAN;
    }
    init_number(arena, self->wide, TLU_F64);
    init_number(arena, self->nan, TLU_F64);
    return &self->scanner;
}
