// Compares a function's values with what the artifact computes, a run at a time.
#pragma once

#include "verify/slices.h"
#include "verify/tally.h"

// Sweeps the slice, with the function that `sweeper` is bound to, and merges it into `tally`.
void tlu_judge(TluSweeper *sweeper, const TluIndexing *indexing, const TluTable *table,
               const TluSlice *slice, TluTally *tally);
