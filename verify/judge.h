// Compares a function's values with what the artifact computes, a run at a time.
#pragma once

#include "verify/slices.h"
#include "verify/tally.h"

// Sweeps the slice, with the function that `sweeper` is bound to, and merges it into `tally`.
// Returns false if the sweeper's allowance ran out, and then leaves the slice what is still to do.
bool tlu_judge(TluSweeper *sweeper, const TluIndexing *indexing, const TluTable *table,
               TluSlice *slice, TluTally *tally);
