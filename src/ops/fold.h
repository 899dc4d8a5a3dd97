// Constant folding, on demand: dequantized weights, which nothing asks for, are never computed.
#pragma once

#include "src/ops/op.h"

// Whether the node's outputs can be computed once all its inputs are constants.
bool tlu_can_fold(const TluNode *node);

// The elements of a constant value, which keeps them.
const TluTensor *tlu_fold(TluGraph *graph, TluValue *value, GError **error);

// The axis of a Concat.
int tlu_concat_axis(const TluNode *node);
