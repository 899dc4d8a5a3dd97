// A plan and its results as text.
#pragma once

#include <stdio.h>

#include "cli/closing.h"
#include "verify/estimate.h"

// What a site may need at most, as planning knows it: equal tables are found only by building them.
typedef struct {
    uint64_t tables, bytes;
} TluNeeds;

// One for each site, and then their sum. A recipe counts in the sum only once. The caller frees it.
TluNeeds *tlu_plan_needs(const TluPlan *plan, const TluRecipes *recipes);

// The table of sites, then the skipped nodes and the edges. Give either `results` or `needs`.
void tlu_print_sites(FILE *stream, const TluPlan *plan, const TluResults *results,
                     const TluNeeds *needs);

// The same for `check`, with the first input at which each has its largest error.
void tlu_print_checks(FILE *stream, const TluPlan *plan, const TluResults *results);

void tlu_print_nodes(FILE *stream, const TluPlan *plan);

// Each reason to fail and a closing line, before anything is built.
void tlu_print_outlook(FILE *stream, const TluPlan *plan, const TluNeeds *total);

// One line on what compiling will take, on `threads` cores.
void tlu_print_estimate(FILE *stream, const TluEstimate *estimate, TluMethod method, int threads);
