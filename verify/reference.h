// The reference evaluator computes every instruction in MPFR. It shares no arithmetic with the
// kernels, the intervals, or the scalar evaluator that both of those fall back on.
#pragma once

#include "src/kernel/scan.h"

TluScanner *tlu_reference_new(TluArena *arena, const TluProgram *program);
