// Scans a function that is a rebase, and no program: one scheme is being checked against another.
#pragma once

#include "src/kernel/scan.h"
#include "src/tables/rebase.h"

// `apply` is tlu_rebase_apply or another statement of it.
TluScanner *tlu_rescale_scanner_new(TluArena *arena, const TluRebase *rebase,
                                    int64_t (*apply)(const TluRebase *, int64_t));
