// Tells the pure batch axes among a graph's symbolic dimensions from those whose size matters.
//
// The graph is analysed at one size. Along a pure batch axis every result of that analysis is the
// same for each sample, and so it holds at any size. A dimension counts as a pure batch axis only
// if this pass can show that it is one.
#pragma once

#include "src/graph/graph.h"

// For a graph just inferred: sets the `reason` of each symbol whose size matters, the `batching` of
// each value for the others, and the graph's `has_batched_constants`.
void tlu_batch_find(TluGraph *graph);

// Takes every symbol for a batch axis, and only sets each value's `batching`.
void tlu_batch_trace(TluGraph *graph);
