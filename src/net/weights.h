// Sums of weights times bounded integers. It is the one step of planning that reads every weight.
#pragma once

#include "src/graph/field.h"
#include "src/graph/graph.h"

// An operand of a product: weights, or else bounds on x - zero. All broadcast against the weights.
typedef struct {
    const TluTensor *weights;
    const TluField *zero, *lo, *hi, *scale;
    const TluGraph *graph; // of the weights
} TluFactor;

// Adds (weight - zero) * x to the element of `lo` and of `hi` that it broadcasts to, with x at its
// worst end for each, on all the rank's threads. Returns the largest magnitude of a weight.
double tlu_weights_sum(const TluFactor *w, const TluFactor *x, TluField *lo, TluField *hi);
