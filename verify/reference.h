// The reference evaluator: every step in MPFR, sharing no arithmetic with the kernels, the
// intervals or the scalar evaluator that both of them fall back on.
#pragma once

#include "src/kernel/scan.h"

TluScanner *tlu_reference_new(TluArena *arena, const TluProgram *program);
