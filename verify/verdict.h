// Why a plan fails, if it does.
#pragma once

#include "verify/results.h"

// The reasons, as sentences; none means that it passes. `results` is NULL before building.
GPtrArray *tlu_failures(const TluPlan *plan, const TluResults *results);

// "pass" or "fail".
const char *tlu_verdict(const TluPlan *plan, const TluResults *results);

// Whether the artifact gives the function's value wherever that is defined.
bool tlu_is_exact(const TluTally *tally);
bool tlu_results_are_exact(const TluResults *results);

// The three below add to the results what an artifact's own tables cannot show.

// Whether each index rule and rebase is the one that the settings and the domains give.
void tlu_check_rules(const TluPlan *plan, TluResults *results);

// Whether the artifact records the digest and the results just computed.
void tlu_check_record(const TluPlan *plan, const TluResults *recorded, TluResults *results);

// Whether the sites are those of `derived`, a plan made afresh from the model.
void tlu_check_model(const TluPlan *plan, const TluPlan *derived, TluResults *results);

// "cell 3, input 17" or "cell 0, inputs 4 and -2". The caller frees it.
char *tlu_witness_text(const TluSite *site, const TluWitness *witness);
