#include "src/program/elementary.h"

#include <float.h>
#include <math.h>
#include <mpfr.h>

#define DESCRIBE(op, name, arity, accuracy, ...) [op] = {__VA_ARGS__},

const TluElementary *tlu_elementary(TluPrimitive op) {
    static const TluElementary FUNCTIONS[] = {TLU_ELEMENTARY_FUNCTIONS(DESCRIBE)};
    return &FUNCTIONS[op];
}

#define BY_LIBM(op, name, arity, ...)                                                              \
    case op: return name(TLU_OPERANDS_##arity);

double tlu_elementary_estimate(TluPrimitive op, double a, double b) {
    switch (op) {
        TLU_ELEMENTARY_FUNCTIONS(BY_LIBM)
    default: return NAN;
    }
}

#define BY_MPFR(op, name, arity, ...)                                                              \
    case op: return mpfr_##name(a, TLU_OPERANDS_##arity, MPFR_RNDN);

// Leaves the result in `a`, and returns the direction in which it was rounded.
static int compute(TluPrimitive op, mpfr_ptr a, mpfr_srcptr b) {
    switch (op) {
        TLU_ELEMENTARY_FUNCTIONS(BY_MPFR)
    default: return 0;
    }
}

double tlu_elementary_exact(TluPrimitive op, double first, double second) {
    // With float64's exponent range, a subnormal result is rounded once and not twice.
    mpfr_exp_t least = mpfr_get_emin(), greatest = mpfr_get_emax();
    mpfr_set_emin(DBL_MIN_EXP - DBL_MANT_DIG + 1);
    mpfr_set_emax(DBL_MAX_EXP);
    MPFR_DECL_INIT(a, DBL_MANT_DIG);
    MPFR_DECL_INIT(b, DBL_MANT_DIG);
    mpfr_set_d(a, first, MPFR_RNDN);
    mpfr_set_d(b, second, MPFR_RNDN);
    mpfr_subnormalize(a, compute(op, a, b), MPFR_RNDN);
    double result = mpfr_get_d(a, MPFR_RNDN);
    mpfr_set_emin(least);
    mpfr_set_emax(greatest);
    return result;
}

double tlu_estimate_below(double estimate) {
    double capped = estimate > TLU_ESTIMATE_HUGE ? TLU_ESTIMATE_HUGE : estimate;
    return capped - (fabs(capped) * TLU_ESTIMATE_MARGIN + TLU_ESTIMATE_SLACK);
}
