// Infers one node.
#pragma once

#include "src/graph/graph.h"

// Checks a node whose `op` is set, gives its outputs their types and shapes, and marks them if they
// are constants.
bool tlu_infer_node(TluGraph *graph, TluNode *node, GError **error);
