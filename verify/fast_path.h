// The judge's quick loops. Nearly every point is ordinary: it is no fault and no new worst, and so
// need only be counted. Each loop stops before the first that is not.
#pragma once

#include "src/tables/table.h"

// A row of a table in which each input has one entry.
typedef struct {
    TluTable table;
    uint32_t first; // entry
    TluIndexRule rule;
    TluRange inputs; // that do not overflow; empty if there is no such row
    TluRange declared;
    uint64_t *histogram;
} TluRow;

// Counts the values at the inputs from `x` on, and returns how many were ordinary.
size_t tlu_row_count_block(const TluRow *row, uint64_t max_error, int64_t x, const double *values,
                           size_t count);

// Takes what it counts off the front of the list.
void tlu_row_count_runs(const TluRow *row, uint64_t max_error, TluRunList *list);
