// Whether this build, on this processor, computes what the verdicts rest on.
#pragma once

#include "src/kernel/kernel.h"

// Each returns NULL, or else a static text that says what is wrong.

// In every OpenMP thread.
const char *tlu_test_floating_point(void);

// The kernel against the plain evaluator and MPFR, on the random program of a seed.
const char *tlu_test_kernel(const TluKernel *kernel, uint32_t seed);

// Likewise the intervals.
const char *tlu_test_intervals(uint32_t seed);
