// Finds a cell's form. It searches with the prover under every method, so all give the same words.
#pragma once

#include "src/tables/plan.h"

// Belongs to one thread, and to `arena`. `program` must outlive it.
typedef struct TluFinder TluFinder;
TluFinder *tlu_finder_new(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                          const TluSiteInfo *info);

// The words of the form that stands for the function on `windows`, valid until the next call.
TluTable tlu_finder_find(TluFinder *finder, const double *params, const TluRange *windows);
