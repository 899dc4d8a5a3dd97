// Quantized constants: weights, biases and embeddings, as the integers behind them.
#pragma once

#include "src/lower/source.h"

typedef struct {
    const TluTensor *integers; // in the constant's shape; NULL if it is not quantized
    const TluField *zero, *scale;
    TluPrecision precision;
} TluQuantized;

// Looks back through layout ops and views for an integer tensor. Never computes the floats.
bool tlu_quantized_constant(const TluRanges *ranges, TluValue *value, TluQuantized *constant,
                            GError **error);

// The greatest elements along `axes`, or for a `direction` of -1 the least.
const TluField *tlu_tensor_extreme(TluArena *arena, const TluTensor *tensor, TluAxes axes,
                                   double direction);

// The source behind any value, or NULL. A constant's bounds are merged along `axes`.
bool tlu_source_of(const TluRanges *ranges, TluValue *value, TluAxes axes, const TluSource **source,
                   GError **error);
