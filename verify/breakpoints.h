// The breakpoint search, which finds the inputs at which a monotone integer function changes.
#pragma once

#include "src/kernel/scan.h"

typedef struct {
    TluEvaluator *evaluator;
    int64_t fixed;    // the program's other input, if it has two
    TluSlope slope;   // of at least one level, and at most TLU_BLOCK
    bool may_be_even; // whether to try evenly spaced breakpoints first; it changes no result
    uint64_t evaluations;
} TluBreakpointSearch;

// Sets ends[k], for each k below `levels`, to the last input at which the function is at most k
// away from `start`. Here and below, `ends` is a block that is aligned for the kernels.
void tlu_breakpoints_find(TluBreakpointSearch *search, double *ends);

// Whether those are the ends, whatever numbers they are.
bool tlu_breakpoints_confirm(TluBreakpointSearch *search, double *ends);
