// Estimates how much work a plan is.
#pragma once

#include "src/tables/digest.h"
#include "verify/checker.h"

// A moment is some tens of milliseconds on one core: long enough to hide the cost of a message, and
// short enough to keep no worker waiting. This guesses its points from the length of the program.
uint64_t tlu_points_a_moment(const TluSite *site, TluMethod method);

// What one of the site's tables or forms takes to build, as a number of entries. It is at least 1.
uint64_t tlu_table_cost(const TluSite *site);

// How many entries of each of the site's tables also go through the reference evaluator.
uint32_t tlu_samples_a_table(const TluSite *site);

// An upper bound on the seconds that one core needs. It is quick, and very loose for `prove`.
double tlu_estimate_ceiling(const TluPlan *plan, TluMethod method);

typedef struct {
    double entries;     // to build
    double evaluations; // to verify
    double seconds;     // for both, on one core of this machine
} TluEstimate;

// Times a little of the real work on one cell of each site, and scales it up.
TluEstimate tlu_estimate(const TluPlan *plan, const TluRecipes *recipes, TluMethod method,
                         const TluKernel *kernel);
