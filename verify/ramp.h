// A ramp is a function floor((slope * x + start) / scale). On each side of 0 and between its
// clamps, a rebase of any scheme is a ramp. This file thus defines the schemes a second time, in
// GMP's integers, and shares no arithmetic with tlu_rebase_apply.
#pragma once

#include <gmp.h>

#include "src/tables/rebase.h"

typedef struct {
    mpz_t slope, start, scale;
} TluRamp;

void tlu_ramp_init(TluRamp *ramp);
void tlu_ramp_clear(TluRamp *ramp);

// Sets `ramp` to the one that x lies on, and returns its value at x. The ramp is flat where the
// rebase is clamped. The rebase is taken to divide by `divisor` as well.
int64_t tlu_ramp_at(TluRamp *ramp, const TluRebase *rebase, int64_t divisor, int64_t x);

// Returns what tlu_rebase_apply should give.
int64_t tlu_ramp_apply(const TluRebase *rebase, int64_t x);

// Sums the ramp's values over `inputs`, in time logarithmic in their number.
void tlu_ramp_sum(mpz_t sum, const TluRamp *ramp, TluRange inputs);

// Returns the floor of a - b at x, where neither ramp is rounded first.
int64_t tlu_ramp_gap(const TluRamp *a, const TluRamp *b, int64_t x);
