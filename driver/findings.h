// What a run has and has not established, and its verdict in one short line.
#pragma once

#include "verify/results.h"

// The sentences that stand above the verdict. The caller frees them.
GPtrArray *tlu_findings(const TluPlan *plan, const TluResults *results);

// What follows PASS or FAIL. The caller frees it.
char *tlu_closing_words(const TluPlan *plan, const TluResults *results);
