#include "src/program/elementary.h"

#include <float.h>
#include <math.h>
#include <mpfr.h>

#define INF INFINITY

static const struct {
    int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    TluElementary facts;
} FUNCTIONS[TLU_POW] = {
    [TLU_EXP] = {mpfr_exp, {exp, TLU_RISING, -INF, INF, 0, INF}},
    [TLU_EXPM1] = {mpfr_expm1, {expm1, TLU_RISING, -INF, INF, -1, INF}},
    [TLU_LOG] = {mpfr_log, {log, TLU_RISING, 0, INF, -INF, INF}},
    [TLU_LOG1P] = {mpfr_log1p, {log1p, TLU_RISING, -1, INF, -INF, INF}},
    [TLU_ERF] = {mpfr_erf, {erf, TLU_RISING, -INF, INF, -1, 1}},
    [TLU_SIN] = {mpfr_sin, {sin, TLU_TURNING, -DBL_MAX, DBL_MAX, -1, 1}},
    [TLU_COS] = {mpfr_cos, {cos, TLU_TURNING, -DBL_MAX, DBL_MAX, -1, 1}},
    [TLU_TAN] = {mpfr_tan, {tan, TLU_TURNING, -DBL_MAX, DBL_MAX, -INF, INF}},
    [TLU_ASIN] = {mpfr_asin, {asin, TLU_RISING, -1, 1, -2, 2}},
    [TLU_ACOS] = {mpfr_acos, {acos, TLU_FALLING, -1, 1, 0, 4}},
    [TLU_ATAN] = {mpfr_atan, {atan, TLU_RISING, -INF, INF, -2, 2}},
    [TLU_SINH] = {mpfr_sinh, {sinh, TLU_RISING, -INF, INF, -INF, INF}},
    [TLU_COSH] = {mpfr_cosh, {cosh, TLU_TURNING, -INF, INF, 1, INF}},
    [TLU_TANH] = {mpfr_tanh, {tanh, TLU_RISING, -INF, INF, -1, 1}},
    [TLU_ASINH] = {mpfr_asinh, {asinh, TLU_RISING, -INF, INF, -INF, INF}},
    [TLU_ACOSH] = {mpfr_acosh, {acosh, TLU_RISING, 1, INF, 0, INF}},
    [TLU_ATANH] = {mpfr_atanh, {atanh, TLU_RISING, -1, 1, -INF, INF}},
};

const TluElementary *tlu_elementary(TluPrimitive op) {
    return &FUNCTIONS[op].facts;
}

double tlu_elementary_exact(TluPrimitive op, double a, double b) {
    // With float64's exponent range, a subnormal result is rounded once and not twice.
    mpfr_exp_t least = mpfr_get_emin(), greatest = mpfr_get_emax();
    mpfr_set_emin(DBL_MIN_EXP - DBL_MANT_DIG + 1);
    mpfr_set_emax(DBL_MAX_EXP);
    MPFR_DECL_INIT(x, DBL_MANT_DIG);
    MPFR_DECL_INIT(y, DBL_MANT_DIG);
    mpfr_set_d(x, a, MPFR_RNDN);
    mpfr_set_d(y, b, MPFR_RNDN);
    int direction =
        op == TLU_POW ? mpfr_pow(x, x, y, MPFR_RNDN) : FUNCTIONS[op].exact(x, x, MPFR_RNDN);
    mpfr_subnormalize(x, direction, MPFR_RNDN);
    double result = mpfr_get_d(x, MPFR_RNDN);
    mpfr_set_emin(least);
    mpfr_set_emax(greatest);
    return result;
}

double tlu_estimate_below(double estimate) {
    double capped = estimate > TLU_ESTIMATE_HUGE ? TLU_ESTIMATE_HUGE : estimate;
    return capped - (fabs(capped) * TLU_ESTIMATE_MARGIN + TLU_ESTIMATE_SLACK);
}

double tlu_estimate_above(double estimate) {
    return -tlu_estimate_below(-estimate);
}
