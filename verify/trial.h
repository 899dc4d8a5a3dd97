// The task that checks whether slices of a lookup meet a bound on error. Its bytes are described in
// src/sizing/search.h.
#pragma once

#include "src/sizing/search.h"

bool tlu_trial_run(TluReader *input, const TluKernel *kernel, GByteArray *output, GError **error);
