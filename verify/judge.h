// Compares a function's values with what the artifact computes, a run at a time.
#pragma once

#include "src/tables/table.h"
#include "verify/tally.h"

// Part of a cell's domain.
typedef struct {
    uint32_t cell;
    uint32_t weight; // how many cells, alike in everything, it stands for; `cell` is the lowest
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS]; // 0 for an input that the site lacks
    TluRange output;
} TluSlice;

static inline uint64_t tlu_slice_points(const TluSlice *slice) {
    return ((uint64_t)(slice->hi[0] - slice->lo[0]) + 1) *
           ((uint64_t)(slice->hi[1] - slice->lo[1]) + 1);
}

// Sweeps the slice, with the function that `sweeper` is bound to, and merges it into `tally`.
void tlu_judge(TluSweeper *sweeper, const TluIndexing *indexing, const TluTable *table,
               const TluSlice *slice, TluTally *tally);
