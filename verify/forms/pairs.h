// The `prove` method for joins. A form whose parts are exact is proved part by part. Any other is
// scanned line by line, along the input that makes the fewest lines.
#pragma once

#include "verify/compare.h"

// A pair prover belongs to one thread and to `arena`. `program` must outlive it.
typedef struct TluPairProver TluPairProver;
TluPairProver *tlu_pair_prover_new(TluArena *arena, const TluKernel *kernel,
                                   const TluProgram *program, int64_t reach);

// Call this whenever the form, the function or the windows change. The windows must hold the
// slices.
void tlu_pair_prover_start(TluPairProver *prover, const TluForm *form, const double *params,
                           const TluRange *windows);

// Works like tlu_compare_slice. `scanner` must be a prover that is bound to the function.
bool tlu_compare_pairs(TluPairProver *prover, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally);
