// Prepares a freshly read graph for analysis.
#pragma once

#include "src/graph/graph.h"

// Sorts the graph, matches each node to its op's row, infers types and shapes, and marks constants.
// A node that cannot be understood gets a `refusal`; one that is plainly wrong fails the call.
// Ops of other dialects give way to the nodes that they mean.
bool tlu_infer(TluGraph *graph, GError **error);

// For a node that is spliced in, and has its row already.
bool tlu_infer_node(TluGraph *graph, TluNode *node, GError **error);
