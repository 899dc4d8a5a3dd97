// Quantized constants: weights, biases and embeddings, as the integers behind them.
#pragma once

#include "src/lower/source.h"

typedef struct {
    const TluTensor *integers; // in the constant's shape; NULL if it is not quantized
    const TluField *zero, *scale;
    TluPrecision precision;
} TluQuantized;

// Looks back through layout ops and dequantizers for an integer tensor. It never computes the
// floats.
bool tlu_quantized_constant(const TluEmitter *emitter, TluValue *value, TluQuantized *constant,
                            GError **error);

// The node of the net that holds the constant's integers.
TluNetNode *tlu_emit_quantized(const TluEmitter *emitter, const TluValue *value,
                               const TluQuantized *constant);

// The source behind any value, or NULL. A constant's bounds are merged along `axes`.
bool tlu_source_of(const TluEmitter *emitter, TluValue *value, TluAxes axes,
                   const TluSource **source, GError **error);
