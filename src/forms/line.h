// Finds the multiplier, offset and shift of an affine form that reproduces a step function.
#pragma once

#include "src/forms/unary.h"

// Step k goes from values[k] at the input before[k] to values[k + 1] at after[k]. The function is
// flat outside the steps.
typedef struct {
    uint32_t count;
    const int64_t *before, *after, *values;
} TluSteps;

// Finds an affine form with exactly those values. Returns false if int64 can compute none.
bool tlu_line_fit(const TluSteps *steps, TluAffine *affine);

// Returns an affine form through the first and last steps, for use when none is exact.
TluAffine tlu_line_approximate(const TluSteps *steps);
