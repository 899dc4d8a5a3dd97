// Integers for a float tensor that the model computes from sources, and does not quantize.
#pragma once

#include "src/lower/state.h"

// The value's own source if it has one. Otherwise this adds the arithmetic and the inner sites that
// make one, with a slack of a few times the tolerance where it can.
const TluSource *tlu_subnet_operand(TluPartition *partition, TluValue *value, double tolerance,
                                    GError **error);

// Gives a source to the result of an Add, Sub, Sum or Mul of several tensors that vary, so that
// sites start there. Fails, as unsupported, for any other node.
bool tlu_subnet_join(TluPartition *partition, const TluNode *node, GError **error);

// Bounds on a live or constant tensor, in its own units.
TluInterval tlu_subnet_range(TluPartition *partition, const TluValue *value);
