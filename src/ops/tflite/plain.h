// Ops on tensors that are not quantized: the float edges, and arithmetic on shapes.
#pragma once

#include "src/ops/splice.h"

// Whether the node's first input is a float, or an integer that has no scale.
bool tlu_lite_is_plain(const TluNode *node);

// Expands the node into the ONNX op that does the same, or refuses it.
TluValue *tlu_lite_plain(TluSplice *splice, const TluNode *node);
