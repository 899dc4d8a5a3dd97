// The powers of two that turn the real operands of a join into integers.
#pragma once

#include "src/forms/join.h"
#include "src/kernel/evaluator.h"

typedef struct {
    int exponents[TLU_MAX_INPUTS];
    double limits[TLU_MAX_INPUTS]; // on the terms' magnitudes; they keep an infinity finite
    bool is_exact;                 // no operand loses a bit, and nor does their sum or product
} TluScaling;

// Belongs to one thread, and to `arena`. The join must outlive it.
typedef struct TluScaler TluScaler;
TluScaler *tlu_scaler_new(TluArena *arena, const TluKernel *kernel, const TluJoin *join);

// The least scaling that is exact on the windows, or else the finest that keeps the sum or the
// product below 2^53.
TluScaling tlu_scaler_choose(TluScaler *scaler, const double *params, const TluRange *windows);
