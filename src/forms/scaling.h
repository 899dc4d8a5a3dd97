// Chooses the powers of two that turn the real operands of a join into integers.
#pragma once

#include "src/forms/join.h"
#include "src/kernel/evaluator.h"

typedef struct {
    int exponents[TLU_MAX_INPUTS];
    double limits[TLU_MAX_INPUTS]; // bounds on the terms' magnitudes, which keep infinities finite
    bool is_exact;                 // no bit is lost from an operand, or from their sum or product
} TluScaling;

// A scaler belongs to one thread and to `arena`. The join must outlive it.
typedef struct TluScaler TluScaler;
TluScaler *tlu_scaler_new(TluArena *arena, const TluKernel *kernel, const TluJoin *join);

// Returns the least scaling that is exact on the windows. If there is none, it returns the finest
// that keeps the sum or product below 2^53.
TluScaling tlu_scaler_choose(TluScaler *scaler, const double *params, const TluRange *windows);
