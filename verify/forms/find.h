// Finds a cell's form. It always searches with the prover, so every method gives the same form.
#pragma once

#include "src/tables/plan.h"

// A finder belongs to one thread and to `arena`. `program` must outlive it.
typedef struct TluFinder TluFinder;
TluFinder *tlu_finder_new(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                          const TluSiteInfo *info);

// Returns the words of the function's form on `windows`. They are valid until the next call.
TluTable tlu_finder_find(TluFinder *finder, const double *params, const TluRange *windows);
