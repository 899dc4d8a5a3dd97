// An artifact whose verdict is fail is exported only if the user asks for that.
#pragma once

#include "verify/results.h"

// Fails, naming the first failure, unless the verdict is pass.
bool tlu_export_check_verdict(const TluPlan *plan, const TluResults *results, GError **error);

// The same for an export that widens ezkl's limits. That mends the lookups that overflow their
// range, and every risk but those that are `left`.
bool tlu_export_check_mended(const TluPlan *plan, const TluResults *results, GArray *left,
                             GError **error);
