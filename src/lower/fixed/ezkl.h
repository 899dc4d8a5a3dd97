// Where ezkl's own treatment of an op departs from the general rules. docs/ezkl.md lists each.
#pragma once

#include "src/ops/op.h"

// Whether ezkl has a table for the elementwise node.
bool tlu_ezkl_looks_up(const TluNode *node);

// Whether the node lies inside what to ezkl is one op, so that its result is not rebased.
bool tlu_ezkl_keeps_scale(const TluNode *node);

// The formula of a node as ezkl has it.
TluRef tlu_ezkl_lower(const TluLowering *at);
