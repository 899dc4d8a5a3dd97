// Weights that are quantized in blocks. Each op becomes a plain one on a constant that reads them
// in place.
#pragma once

#include "src/ops/op.h"

// MatMulNBits and GatherBlockQuantized.
extern const TluOp TLU_BLOCK_OPS[];

// The row for a DequantizeLinear of a constant that has several blocks along its axis, or NULL.
const TluOp *tlu_blocked_dequantizer(const TluNode *node);
