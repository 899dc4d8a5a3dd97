// Interval evaluation of programs, sound for their rounded arithmetic.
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
    TluTrend trend; // as the varying input rises; TLU_TURNING if unknown or maybe_nan
} TluInterval;

// All of [lo, hi], rising.
TluInterval tlu_interval(double lo, double hi);

static inline bool tlu_interval_is_empty(TluInterval x) {
    return x.lo > x.hi;
}

// Bounds on the program's result; `values` has room for an interval an instruction. The trend means
// something only if at most one input is more than a point.
TluInterval tlu_interval_run(const TluProgram *program, const TluInterval *inputs,
                             const double *params, TluInterval *values);
