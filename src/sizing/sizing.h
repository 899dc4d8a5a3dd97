// Chooses each site's form, how many bits a lookup keeps, and what it clamps to.
#pragma once

#include "src/tables/plan.h"
#include "src/task/workers.h"

// Where the bits of a site with `--keep-bits auto` come from. With neither, it keeps the most.
typedef struct {
    const TluPlan *earlier; // first, the lookup of the same name in this plan, if not NULL
    TluWorkers *workers;    // otherwise a search that runs on these, if not NULL
} TluAutoBits;

typedef struct TluSizer TluSizer;

TluSizer *tlu_sizer_new(TluArena *arena, const TluSettings *settings, TluAutoBits bits);

// Gives a site that has its cells its options and, if it is a lookup, its windows and index rules.
// An error of TLU_UNSUPPORTED is a reason to skip it.
bool tlu_sizer_fit(TluSizer *sizer, TluSite *site, GError **error);

// Fails if an entry of --sites matched no site, whether in the finished plan or skipped.
bool tlu_sizer_check(const TluSizer *sizer, const TluPlan *plan, GError **error);
