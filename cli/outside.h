// What becomes of the inputs that assumed ranges leave out, in words.
#pragma once

#include <stdio.h>

#include "verify/results.h"

// A line for each site that assumes its domains. `results` may be NULL.
void tlu_print_outside(FILE *stream, const TluPlan *plan, const TluResults *results);

// A sentence on all of those, if there are any.
void tlu_append_outside(GString *line, const TluPlan *plan, const TluResults *results);
