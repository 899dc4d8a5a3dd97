// The accumulators of linear ops. An error of TLU_UNSUPPORTED says why a node has none. Their
// bounds may be infinite, or too wide for the node's type: see tlu_accumulator_check.
#pragma once

#include "src/lower/source.h"

// Conv, ConvTranspose, Gemm and MatMul.
const TluSource *tlu_source_product(const TluRanges *ranges, const TluNode *node, GError **error);

// Pools and reductions.
const TluSource *tlu_source_pool(const TluRanges *ranges, const TluNode *node, GError **error);

// An Add, Sub or Sum of sources at one scale. NULL for any other node.
const TluSource *tlu_source_sum(const TluRanges *ranges, const TluNode *node);

// An Add of a constant to a product of integer type, which needs no table. NULL for any other node.
const TluSource *tlu_source_biased(const TluRanges *ranges, const TluNode *node);

// For those above: fails unless `source` is exact in float64 and can be the node's output.
bool tlu_accumulator_check(const TluSource *source, const TluNode *node, GError **error);

// Fails if `node` would sum a tensor whose 16-bit floats round what its source says it holds.
bool tlu_check_unrounded(const TluNode *node, const TluValue *value, const TluSource *source,
                         GError **error);

// The source's x - zero, as a new one in the node's output.
TluSource *tlu_accumulator_start(TluArena *arena, const TluSource *source, const TluNode *node);

// Drops the bounds of a sum that float64 may have rounded.
void tlu_accumulator_unbound(TluArena *arena, TluSource *source);

// Widens the bounds to hold 0, which is what padding contributes.
void tlu_accumulator_pad(TluArena *arena, TluSource *source);

// Sums `count` elements that lie along `axes`, whether or not the field varies along them.
const TluField *tlu_field_total(TluArena *arena, const TluField *field, TluAxes axes, double count);

// Fails, saying that the value is not quantized.
static inline bool tlu_refuse_floats(const TluValue *value, GError **error) {
    return tlu_unsupported(error, "it computes on floats: '%s' is not quantized", value->name);
}
