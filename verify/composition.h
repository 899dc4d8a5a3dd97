// A site that passes through a quantizer on its way, as MatMul, Quantize, GELU, Quantize does, is
// outer(inner(x)), where inner takes a few integer values. Intervals are slow to settle the whole
// if outer is not plainly monotone. But inner is a rescale, whose runs are quick to find, and outer
// can be evaluated at every one of those values.
#pragma once

#include "src/kernel/scan.h"

// Makes a scanner like that of tlu_prover_new, which proves the two parts apart where it can. No
// input may be larger than `reach` in magnitude.
TluScanner *tlu_composition_new(TluArena *arena, const TluKernel *kernel,
                                const TluScanner *enumerator, int64_t reach);
