// A run, as the leader deals it. No result depends on the ranks, or on the order of their replies.
#pragma once

#include "io/spool.h"
#include "mpi/ranks.h"
#include "verify/results.h"

typedef struct {
    TluPlan *plan;
    const TluRecipes *recipes;
    TluMethod method;
    // One of these two, if any site is a lookup. With a spool the tables are built, and the plan
    // gets its tables and maps. With a shelf they are taken from there, and the plan gets the
    // hashes of what it really holds.
    TluSpool *spool;
    TluShelf *shelf;
} TluJob;

// Checks every entry and every point.
TluResults *tlu_job_run(const TluJob *job, TluRanks *ranks, TluProgress *progress, GError **error);
