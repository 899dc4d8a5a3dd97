// The judge's quick loops for forms. Nearly every point is no fault and no new worst, and so need
// only be counted. Each loop stops before the first that is not.
#pragma once

#include "src/forms/form.h"

typedef struct {
    const TluForm *form;
    TluCursor cursor;
    TluRange limit, declared;
    uint64_t *histogram;
} TluMatcher;

// Counts the values from `inputs` on, as the last rises, and returns how many needed no more.
size_t tlu_match_block(TluMatcher *matcher, uint64_t max_error, const int64_t *inputs,
                       const double *values, size_t count);

// Takes the runs that a form of one input has exactly off the front of the list.
void tlu_match_runs(TluMatcher *matcher, TluRunList *list);
