// The prover finds a function's runs without visiting every point. docs/soundness.md says why
// that is sound.
#pragma once

#include "src/tables/table.h"

// Makes a scanner that shares the enumerator's program and evaluator. The program's results must be
// integers or NaN. It scans only lines of stride 1, and stops once its effort passes its allowance.
TluScanner *tlu_prover_new(TluArena *arena, const TluScanner *enumerator);

// Offers `inputs` to `settle_part`, and then both halves of any part that it refuses, from left to
// right. It stops once the scanner has used up its allowance, and returns the first input not yet
// settled.
int64_t tlu_bisect(const TluScanner *scanner, TluRange inputs,
                   bool (*settle_part)(void *, TluRange), void *data);
