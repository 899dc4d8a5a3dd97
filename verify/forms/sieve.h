// A join whose terms are rounded can differ from its function only at pairs that combine to within
// a known doubt of a threshold. The thresholds of a rescale are almost evenly spaced, so a cheap
// test sieves out nearly all other pairs, and only the few that are left are evaluated.
#pragma once

#include "verify/compare.h"

typedef struct TluSieve TluSieve;

TluSieve *tlu_sieve_new(TluArena *arena);

// Prepares for a form whose second input lies in `window`. The caller must have shown that the form
// is right wherever no threshold is within `doubt`. Returns false if too few pairs would be sieved
// out.
bool tlu_sieve_start(TluSieve *sieve, const TluForm *form, TluRange window, int64_t doubt);

// As tlu_compare_slice, for a slice on which the form itself has no fault.
bool tlu_sieve_compare(const TluSieve *sieve, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally);
