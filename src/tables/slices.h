// What there is to check in a site, and how to cut it to size.
#pragma once

#include "src/tables/plan.h"

// Inputs at which some cells have one function and one table, and so the same results.
typedef struct {
    uint32_t cell;                                  // the lowest of those cells
    uint32_t weight;                                // how many they are
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS]; // 0 for an input that the site lacks
    TluRange output;                                // what all of them declare
    uint32_t origin; // the place among its site's slices of the one that it was cut from
} TluSlice;

static inline uint64_t tlu_slice_points(const TluSlice *slice) {
    return ((uint64_t)(slice->hi[0] - slice->lo[0]) + 1) *
           ((uint64_t)(slice->hi[1] - slice->lo[1]) + 1);
}

// All of one cell.
TluSlice tlu_cell_slice(const TluSite *site, uint32_t number);

// Slices, in order of cell, whose weights count each point of each cell once. Cells that have the
// same number in `recipes` and the same table share a slice wherever their domains overlap.
GArray *tlu_site_slices(const TluSite *site, const uint32_t *recipes);

// Slices, in order of cell, of the proved domains without the assumed ones. No output is declared.
GArray *tlu_outside_slices(const TluSite *site);

// Takes the first `points` of the slice, or as near as whole rows allow, and leaves it the rest.
// Returns false if there is no rest.
bool tlu_slice_split(TluSlice *slice, uint64_t points, TluSlice *front);

// Points that follow each other in a slice, row by row.
typedef struct {
    uint32_t origin;
    int64_t start[TLU_MAX_INPUTS];
    uint64_t count;
} TluSpan;

// What is left of a site's slices without the spans, which it sorts.
GArray *tlu_slices_without(const GArray *slices, GArray *spans);
