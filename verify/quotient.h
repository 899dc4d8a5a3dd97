// The `prove` method for a rebase whose function is itself an exact quotient. Both change too often
// to count run by run, so their differences are counted in closed form. See docs/soundness.md.
#pragma once

#include "verify/compare.h"

// The function, written as a rebase that also divides by `divisor`.
typedef struct {
    TluRebase rebase;
    int64_t divisor;
} TluQuotient;

// Works like tlu_compare_slice, and calls it where there is no closed form. The scanner must give
// the same function.
bool tlu_compare_quotient(TluScanner *scanner, const TluQuotient *function,
                          const TluSubject *subject, TluSlice *slice, TluTally *tally);
