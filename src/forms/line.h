// Finds the multiplier, the offset and the shift that reproduce a fitter.
#pragma once

#include "src/forms/unary.h"

// Step k goes from values[k] at the input before[k] to values[k + 1] at after[k]. The function is
// flat outside the steps.
typedef struct {
    uint32_t count;
    const int64_t *before, *after, *values;
} TluSteps;

// An affine function that has all those values. False if there is none that int64 can compute.
bool tlu_line_fit(const TluSteps *steps, TluAffine *affine);

// One that goes from the first step to the last, for a fitter that has no exact one.
TluAffine tlu_line_approximate(const TluSteps *steps);
