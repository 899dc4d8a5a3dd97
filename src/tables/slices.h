// Divides the points of a site into slices, which are the pieces that verification works on.
#pragma once

#include "src/tables/plan.h"

// A box of inputs on which some cells have the same function and table, and so the same results.
typedef struct {
    uint32_t cell;                                  // the lowest of those cells
    uint32_t weight;                                // how many such cells there are
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS]; // 0 for an input that the site lacks
    TluRange output;                                // the outputs that all of them allow
    uint32_t origin; // the number of the site's original slice that this one was cut from
} TluSlice;

static inline uint64_t tlu_slice_points(const TluSlice *slice) {
    return ((uint64_t)(slice->hi[0] - slice->lo[0]) + 1) *
           ((uint64_t)(slice->hi[1] - slice->lo[1]) + 1);
}

// Returns the slice that covers one whole cell.
TluSlice tlu_cell_slice(const TluSite *site, uint32_t number);

// Returns slices, in order of cell, whose weights count each point of each cell once. Cells with
// the same number in `recipes` and the same table share a slice wherever their domains overlap.
GArray *tlu_site_slices(const TluSite *site, const uint32_t *recipes);

// Returns slices of the proved domains minus the assumed ones, by cell. They allow any output.
GArray *tlu_outside_slices(const TluSite *site);

// Moves the first `points` of the slice, or as near as whole rows allow, into `front`. Returns
// false if that was the whole slice.
bool tlu_slice_split(TluSlice *slice, uint64_t points, TluSlice *front);

// Consecutive points of a slice, counted row by row.
typedef struct {
    uint32_t origin;
    int64_t start[TLU_MAX_INPUTS];
    uint64_t count;
} TluSpan;

// Returns what is left of a site's slices once the spans are removed. It sorts the spans.
GArray *tlu_slices_without(const GArray *slices, GArray *spans);
