// Decides whether a plan passes, and explains each failure.
#pragma once

#include "verify/results.h"

// Returns a sentence for each failure, and none if it passes. `results` is NULL before building.
GPtrArray *tlu_failures(const TluPlan *plan, const TluResults *results);

// Returns "pass" or "fail".
const char *tlu_verdict(const TluPlan *plan, const TluResults *results);

// Whether the artifact gives the function's value wherever that is defined.
bool tlu_is_exact(const TluSite *site, const TluTally *tally);
bool tlu_results_are_exact(const TluPlan *plan, const TluResults *results);

// These three checks find faults that comparing tables cannot, and add them to `results`.

// Checks that each index rule and rebase is the one that the settings and the domains call for.
void tlu_check_rules(const TluPlan *plan, TluResults *results);

// Checks that the artifact records the digest and the results that were just computed.
void tlu_check_record(const TluPlan *plan, const TluResults *recorded, TluResults *results);

// Checks that the sites are those of `derived`, a plan that was just made from the model.
void tlu_check_model(const TluPlan *plan, const TluPlan *derived, TluResults *results);

// Returns text such as "cell 3, input 17" or "cell 0, inputs 4 and -2". The caller frees it.
char *tlu_point_text(const TluSite *site, const TluPoint *point);
