// Compares a function's values with what the artifact computes, one run at a time.
#pragma once

#include "src/tables/slices.h"
#include "verify/subject.h"
#include "verify/tally.h"

// Compares on the slice, using the function that `scanner` is bound to, and merges the counts into
// `tally`. Returns false if the scanner's allowance ran out, and leaves the rest in `slice`.
bool tlu_compare_slice(TluScanner *scanner, const TluSubject *subject, TluSlice *slice,
                       TluTally *tally);
