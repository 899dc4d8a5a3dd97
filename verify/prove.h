// Finds a function's runs without visiting their points. docs/verification.md has the argument.
#pragma once

#include "src/kernel/scan.h"

// Takes the arguments of tlu_enumerator_new. The program's results must be integers, or NaN.
// It scans only lines of step 1, and stops early once its effort passes its allowance.
TluScanner *tlu_prover_new(const TluKernel *kernel, const TluProgram *program, int64_t reach);

// The enumerator that the prover owns and binds.
TluScanner *tlu_prover_enumerator(TluScanner *prover);
