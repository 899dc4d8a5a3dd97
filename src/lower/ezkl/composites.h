// The ops that are spelt out in ezkl's own.
#pragma once

#include "src/ops/op.h"

// Each returns the row that expands the node, or NULL. The first spells an op as tract does, where
// that is known. The second prefers a spelling whose values stay small.
const TluOp *tlu_ezkl_composite(const TluNode *node);
const TluOp *tlu_ezkl_repaired_composite(const TluNode *node);
