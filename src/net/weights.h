// Sums of weights times bounded integers. It is the one step of planning that reads every weight.
#pragma once

#include "src/net/op.h"

typedef struct {
    const TluTensor *tensor;
    const TluField *zero;
    bool is_mapped; // the tensor lies in a mapped file, whose pages can be given back once read
} TluWeights;

// Adds (weight - zero) * x to the element of `lo` and of `hi` that it broadcasts to, with x at its
// worst end for each, on all the rank's threads. Returns the largest magnitude of a weight.
double tlu_weights_sum(TluWeights w, TluBounds x, TluField *lo, TluField *hi);
