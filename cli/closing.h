// What a run has and has not established, and its verdict in one short line.
#pragma once

#include <stdio.h>

#include "verify/results.h"

// The sentences that stand above the verdict. The caller frees them.
GPtrArray *tlu_findings(const TluPlan *plan, const TluResults *results);

// What follows PASS or FAIL. The caller frees it.
char *tlu_closing_words(const TluPlan *plan, const TluResults *results);

// Each reason to fail, a line each. Returns how many there are. `results` is NULL before building.
guint tlu_print_failures(FILE *stream, const TluPlan *plan, const TluResults *results);

// The findings, the failures and then the verdict.
void tlu_print_verdict(FILE *stream, const TluPlan *plan, const TluResults *results);
