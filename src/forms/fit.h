// Turns a function of one integer into an affine form or thresholds.
#pragma once

#include "src/base/arena.h"
#include "src/forms/unary.h"

// Any function on a window of at most the first size gets an exact form. On a larger window, it
// gets one only if it has at most TLU_MAX_STEPS steps.
enum { TLU_ALWAYS_EXACT_POINTS = 1 << 24, TLU_MAX_STEPS = 1 << 20 };

// A fitter belongs to one thread and to `arena`. Its scanner is a prover or an enumerator.
typedef struct TluFitter TluFitter;

TluFitter *tlu_fitter_new(TluArena *arena, TluScanner *scanner);

typedef struct {
    TluRange window;
    uint64_t max_steps, max_effort; // effort is counted as in TluScanner
    bool needs_thresholds;          // use thresholds even where an affine form is exact
} TluFitRequest;

// Finds the form, which is valid until the next call, and returns whether it is known to be exact.
// An undefined input takes the previous value, or the next if there is none. A function that passes
// either limit is sampled, and gets a line or thresholds, whichever errs less.
bool tlu_fit_unary(TluFitter *fitter, const double *params, TluFitRequest request, TluUnary *unary);
