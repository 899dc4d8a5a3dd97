// Tests that this build, on this processor, does the arithmetic that verdicts rest on.
#pragma once

#include "src/kernel/kernel.h"

// Each test returns NULL if it passes, and otherwise a static text that says what is wrong.

// Tests rounding and subnormals in every OpenMP thread.
const char *tlu_test_floating_point(void);

// Tests the kernel against the scalar evaluator and MPFR, on the random program for a seed.
const char *tlu_test_kernel(const TluKernel *kernel, uint32_t seed);

// Tests the interval rules in the same way.
const char *tlu_test_intervals(uint32_t seed);
