// Turns a function of one integer into an affine form or thresholds.
#pragma once

#include "src/base/arena.h"
#include "src/forms/unary.h"

// Every function of a window this small gets an exact form. In a larger one it may take this many
// steps.
enum { TLU_ALWAYS_EXACT_POINTS = 1 << 24, TLU_MAX_STEPS = 1 << 20 };

// Belongs to one thread, and to `arena`.
typedef struct TluFitter TluFitter;

// The scanner is a prover or an enumerator.
TluFitter *tlu_fitter_new(TluArena *arena, TluScanner *scanner);

typedef struct {
    TluRange window;
    uint64_t max_steps, max_effort; // the second as a scanner counts it
    bool needs_thresholds;          // even where an affine form is exact
} TluFitRequest;

// Finds the form, which is valid until the next call. An undefined input takes the value before it,
// or at the start the one after. Returns whether the form is known to be exact: a function that
// passes either limit gets the better of a line and of thresholds through samples of it.
bool tlu_fit_unary(TluFitter *fitter, const double *params, TluFitRequest request, TluUnary *unary);
