// Compares a function's values with what the artifact computes, a run at a time.
#pragma once

#include "src/tables/slices.h"
#include "verify/subject.h"
#include "verify/tally.h"

// Scans the slice, with the function that `scanner` is bound to, and merges it into `tally`.
// Returns false if the scanner's allowance ran out, and then leaves the slice what is still to do.
bool tlu_compare_slice(TluScanner *scanner, const TluSubject *subject, TluSlice *slice,
                       TluTally *tally);
