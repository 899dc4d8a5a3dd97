// The two phases of a run, as the leader deals them. Neither result depends on the ranks, or on the
// order in which replies arrive.
#pragma once

#include "io/spool.h"
#include "mpi/ranks.h"
#include "verify/results.h"

// Builds each recipe's table, spools the distinct ones, and gives the plan its tables and maps.
bool tlu_build(TluRanks *ranks, TluPlan *plan, const TluRecipes *recipes, TluSpool *spool,
               TluProgress *progress, GError **error);

// Checks every entry and every point. The plan's tables get the hashes of what the shelf holds.
TluResults *tlu_check(TluRanks *ranks, TluPlan *plan, const TluRecipes *recipes, TluShelf *shelf,
                      TluMethod method, TluProgress *progress, GError **error);
