// Lowers the ops that make accumulators. An error of TLU_UNSUPPORTED says why a node makes none.
// The bounds of an accumulator may be infinite, or too wide for the node's type: see
// tlu_accumulator_check.
#pragma once

#include "src/lower/source.h"
#include "src/ops/footprint.h"

// Conv, ConvTranspose, Gemm and MatMul.
const TluSource *tlu_source_product(const TluEmitter *emitter, const TluNode *node, GError **error);

// What such a node adds to its sums, in the units of its result.
const TluField *tlu_product_bias(const TluEmitter *emitter, const TluNode *node, GError **error);

// Pools and reductions.
const TluSource *tlu_source_pool(const TluEmitter *emitter, const TluNode *node, GError **error);

// The same, of any source and under any window.
const TluSource *tlu_source_pool_of(const TluEmitter *emitter, const TluNode *node,
                                    const TluSource *input, const TluFootprint *window,
                                    GError **error);

// An Add, Sub or Sum of sources at one scale. NULL for any other node.
const TluSource *tlu_source_sum(const TluEmitter *emitter, const TluNode *node);

// An Add of a constant to a product of integer type, which needs no table. NULL for any other node.
const TluSource *tlu_source_biased(const TluEmitter *emitter, const TluNode *node);

// The integer arithmetic that fixed point does between its sites.
const TluSource *tlu_source_exact(const TluEmitter *emitter, const TluNode *node, GError **error);

// For those above: fails unless `source` is exact in float64 and can be the node's output.
bool tlu_accumulator_check(const TluSource *source, const TluNode *node, GError **error);

// Fails if `node` would sum a tensor whose 16-bit floats round what its source says it holds.
bool tlu_check_unrounded(const TluNode *node, const TluValue *value, const TluSource *source,
                         GError **error);

// The sum `x`, as the node's output holds it at a scale of 1.
TluSource *tlu_accumulator_new(const TluEmitter *emitter, const TluNode *node, TluNetNode *x);

// Fails, saying that the value is not quantized.
static inline bool tlu_refuse_floats(const TluValue *value, GError **error) {
    return tlu_unsupported(error, "it computes on floats: '%s' is not quantized", value->name);
}
