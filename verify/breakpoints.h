// The breakpoint search, which finds the inputs at which a monotone integer function changes.
#pragma once

#include "src/kernel/evaluator.h"

// The function must be monotone from the input `first` to the input `last`. It starts at `start`,
// and moves through `levels` more integers, which is at least one and at most TLU_BLOCK.
typedef struct {
    TluEvaluator *evaluator;
    int64_t fixed; // the program's other input, if it has two
    int64_t first, last;
    double start, direction;
    int levels;
    bool may_be_even; // whether to try evenly spaced breakpoints first; it changes no result
    uint64_t evaluations;
} TluBreakpointSearch;

// Sets ends[k], for each k below `levels`, to the last input at which the function is at most k
// away from `start`.
void tlu_breakpoints_find(TluBreakpointSearch *search, int64_t *ends);
