// On either side of 0, and short of its clamps, a rebase of any scheme is a ramp:
// floor((slope * x + start) / scale). This is a second statement of the schemes, in GMP's integers,
// that shares no arithmetic with tlu_rebase_apply.
#pragma once

#include <gmp.h>

#include "src/tables/rebase.h"

typedef struct {
    mpz_t slope, start, scale;
} TluRamp;

void tlu_ramp_init(TluRamp *ramp);
void tlu_ramp_clear(TluRamp *ramp);

// Makes `ramp` the one that x lies on, which is flat where it is clamped, and returns its value
// there. The rebase is taken to divide by `divisor` as well.
int64_t tlu_ramp_at(TluRamp *ramp, const TluRebase *rebase, int64_t divisor, int64_t x);

// What tlu_rebase_apply should give.
int64_t tlu_ramp_apply(const TluRebase *rebase, int64_t x);

// The sum of the ramp's values over `inputs`, in time logarithmic in their number.
void tlu_ramp_sum(mpz_t sum, const TluRamp *ramp, TluRange inputs);

// The floor of a - b at x, with neither of them rounded.
int64_t tlu_ramp_gap(const TluRamp *a, const TluRamp *b, int64_t x);
