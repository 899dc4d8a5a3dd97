// Nodes that are restated as others, though no table of ops has a row for that. Some bear the name
// of a standard op, and are known only by their domain, their attributes or their operands.
#pragma once

#include "src/ops/op.h"

// The row that expands the node, or NULL. Its inputs must have been inferred.
const TluOp *tlu_rewrite_of(const TluGraph *graph, const TluNode *node);
