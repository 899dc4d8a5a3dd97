// Tight loops for comparing a function with a table or a form. Nearly every point is routine: it is
// neither a fault nor a new worst error, so it need only be counted. Each loop stops before the
// first point that is not routine, and leaves that one to the general code.
#pragma once

#include "src/forms/form.h"

// Describes one line of inputs. It has a form, or else a row of a table with one entry per input.
typedef struct {
    TluRange inputs; // those that do not overflow; empty if the line has no fast path
    TluRange declared;
    uint64_t *histogram;
    const TluForm *form;
    int64_t fixed; // the first input of a join
    TluCursor cursor;
    TluTable table;
    uint32_t first; // the row's first entry
    TluIndexRule rule;
} TluFastPath;

// Counts the function's values at the inputs from `x` on, and returns how many were routine.
size_t tlu_fast_path_block(TluFastPath *path, uint64_t max_error, int64_t x, const double *values,
                           size_t count);

// Counts the routine points at the front of the list, and removes them from it.
void tlu_fast_path_runs(TluFastPath *path, uint64_t max_error, TluRunList *list);
