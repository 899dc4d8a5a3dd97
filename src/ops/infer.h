// Prepares a freshly read graph for analysis.
#pragma once

#include "src/graph/graph.h"

// Sorts the graph, finds each node's op, infers types and shapes, and marks the constants. A node
// that is not supported gets a `refusal`, and one that is invalid fails the call. Each dialect op,
// such as QLinearConv or QONNX's Quant, is replaced by the simpler nodes that it stands for.
bool tlu_infer(TluGraph *graph, GError **error);

// Does the same for a node that an expansion has made, and appends it. Fails if it is not
// supported.
bool tlu_infer_appended(TluGraph *graph, TluNode *node, GError **error);
