// `prove` for the slices of a join: by its parts where they are exact, and else line by line along
// the input that makes the fewest lines.
#pragma once

#include "verify/judge.h"

// Belongs to one thread, and to `arena`. `program` must outlive it.
typedef struct TluPairProver TluPairProver;
TluPairProver *tlu_pair_prover_new(TluArena *arena, const TluKernel *kernel,
                                   const TluProgram *program, int64_t reach);

// For each new form, function or window, before its slices. The windows must hold those.
void tlu_pair_prover_start(TluPairProver *prover, const TluForm *form, const double *params,
                           const TluRange *windows);

// As tlu_compare_slice. `scanner` is a prover that is bound to `params`.
bool tlu_compare_pairs(TluPairProver *prover, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally);
