// The elementary functions: correctly rounded values, fast estimates, and facts about each.
#pragma once

#include "src/program/primitive.h"

// An estimate from libm or a kernel is trusted only to lie within this relative distance of the
// true value, plus the absolute slack. That is hundreds of times their largest known error.
#define TLU_ESTIMATE_MARGIN 0x1p-40
#define TLU_ESTIMATE_SLACK 0x1p-100

// Libraries overflow a little early, so an infinite estimate means only "at least this large".
#define TLU_ESTIMATE_HUGE 0x1p500

// Libraries are weakest on extreme arguments, so those beyond this are never estimated.
#define TLU_ESTIMATE_REACH 0x1p50

typedef enum { TLU_FLAT, TLU_RISING, TLU_FALLING, TLU_TURNING } TluTrend;

typedef struct {
    TluTrend trend;              // over its whole domain
    double domain_lo, domain_hi; // outside it the function is NaN
    double range_lo, range_hi;   // every correctly rounded value lies in this range
} TluElementary;

// Returns the facts about an elementary function of one operand.
const TluElementary *tlu_elementary(TluPrimitive op);

// The estimate comes from libm. The exact value comes from MPFR, and is correctly rounded.
double tlu_elementary_estimate(TluPrimitive op, double a, double b);
double tlu_elementary_exact(TluPrimitive op, double first, double second);

// Returns a lower bound on the true value. The upper bound is -tlu_estimate_below(-estimate).
double tlu_estimate_below(double estimate);
