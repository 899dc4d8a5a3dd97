// How much work a plan is.
#pragma once

#include "src/tables/digest.h"
#include "verify/checker.h"

// How many of the site's points a core evaluates in some tens of milliseconds, going by the length
// of its program. Work of that size hides the cost of its messages, and keeps no one waiting.
uint64_t tlu_points_a_moment(const TluSite *site, TluMethod method);

// What one of the site's tables or forms takes to build, as a number of entries. It is at least 1.
uint64_t tlu_table_cost(const TluSite *site);

// How many entries of each of the site's tables also go through the reference evaluator.
uint32_t tlu_samples_a_table(const TluSite *site);

// A ceiling on the seconds that one core needs. It costs nothing, and is very loose for `prove`.
double tlu_estimate_ceiling(const TluPlan *plan, TluMethod method);

typedef struct {
    double entries;     // to build
    double evaluations; // to verify
    double seconds;     // for both, on one core of this machine
} TluEstimate;

// Times a little of the real work on one cell of each site, and scales it up.
TluEstimate tlu_estimate(const TluPlan *plan, const TluRecipes *recipes, TluMethod method,
                         const TluKernel *kernel);
