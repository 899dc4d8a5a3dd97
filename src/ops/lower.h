// From an elementwise node to primitives.
#pragma once

#include "src/ops/op.h"
#include "src/program/interval.h"

// The node's result in its output's type: rounded if a float, and NaN if an integer that does not
// fit. `args` has a value for each data input that is present.
TluRef tlu_lower(TluBuilder *builder, const TluNode *node, const TluRef *args);

// A constant input, already folded, in the shape in which it broadcasts against the output.
const TluTensor *tlu_lower_constant(TluArena *arena, const TluNode *node, uint32_t input);

// Bounds on the node's result, given some for each of its data inputs.
TluInterval tlu_lower_interval(const TluNode *node, const TluInterval *inputs);
