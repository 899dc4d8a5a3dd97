// `prove` for a rebase whose function is itself an exact quotient. Both step far too often to count
// run by run, so their differences are counted in closed form. docs/rebasing.md has the argument.
#pragma once

#include "verify/judge.h"

// The function: a rebase that also divides by `divisor`.
typedef struct {
    TluRebase rebase;
    int64_t divisor;
} TluQuotient;

// As tlu_compare_slice, which it calls for whatever has no closed form. The scanner gives the same
// function.
bool tlu_compare_quotient(TluScanner *scanner, const TluQuotient *function,
                          const TluSubject *subject, TluSlice *slice, TluTally *tally);
