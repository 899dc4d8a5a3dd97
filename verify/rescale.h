// Scans a reference rescale: a function that is itself a rebase, to compare another scheme with.
#pragma once

#include "src/kernel/scan.h"
#include "src/tables/rebase.h"

// `apply` is tlu_rebase_apply, or an independent implementation of it.
TluScanner *tlu_rescale_scanner_new(TluArena *arena, const TluRebase *rebase,
                                    int64_t (*apply)(const TluRebase *, int64_t));
