// Evaluates programs on intervals. The bounds hold for the programs' rounded arithmetic.
//
// Rounding is monotone, so a correctly rounded operation is monotone wherever the real one is. An
// interval's ends are therefore computed by the program's own arithmetic, with no outward rounding,
// and are attained unless an input is used twice.
#pragma once

#include "src/program/elementary.h"
#include "src/program/program.h"

typedef struct {
    double lo, hi; // every value but NaN lies here; lo > hi if there is no such value
    bool maybe_nan;
    TluTrend trend; // as the varying input rises; TLU_TURNING if unknown or if maybe_nan
} TluInterval;

// Returns the interval of an input that rises through [lo, hi].
TluInterval tlu_interval(double lo, double hi);

static inline bool tlu_interval_is_empty(TluInterval x) {
    return x.lo > x.hi;
}

// Returns bounds on the program's result. `values` needs room for one interval per instruction. The
// trend is meaningful only if all inputs but one are single points.
TluInterval tlu_interval_run(const TluProgram *program, const TluInterval *inputs,
                             const double *params, TluInterval *values);

// For a program of one input that takes whole numbers: the input from which its result no longer
// changes, toward `direction`, which is 1 or -1. It is infinite if there is none.
double tlu_interval_saturation(const TluProgram *program, const double *params, int direction);
