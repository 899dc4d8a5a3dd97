// Where a monotone integer function steps.
#pragma once

#include "src/kernel/evaluator.h"

// From input `first` to input `last` the function is monotone, and goes from `start` through
// `levels` more integers, at least one and at most TLU_BLOCK.
typedef struct {
    TluEvaluator *evaluator;
    int64_t fixed; // the program's other input, if it has two
    int64_t first, last;
    double start, direction;
    int levels;
    bool may_be_even; // whether to try evenly spaced steps first; it changes no result
    uint64_t evaluations;
} TluBreakpointSearch;

// Leaves in ends[k], for each k below `levels`, the last input at which the function is at most k
// from `start`.
void tlu_breakpoints_find(TluBreakpointSearch *search, int64_t *ends);
