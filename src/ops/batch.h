// Tells the pure batch axes among a graph's symbolic dimensions from those whose size matters.
//
// The graph is analysed at one size. Along a pure batch axis every result of that analysis is the
// same for each sample, and so it holds at any size. A dimension counts as a pure batch axis only
// if this pass can show that it is one.
#pragma once

#include "src/graph/graph.h"

// For a graph just inferred: sets the `reason` of each symbol whose size matters, and the
// `batching` of each value for the others.
void tlu_batch_find(TluGraph *graph);
