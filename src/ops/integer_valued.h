// Integers that are held in floats, where Floor and Clip act as the quantizer. Finding them makes
// each an integer in the graph, so that the analysis need not know of them.
#pragma once

#include "src/ops/op.h"

// For a node just inferred, and not yet among the graph's: adds the nodes that must come before it,
// or that replace it. It has been replaced if its output has another producer.
bool tlu_expose_integers(TluGraph *graph, TluNode *node, GError **error);

// In a model that has a DequantizeLinear, a float input is never taken to hold integers.
void tlu_doubt_inputs(TluGraph *graph);

// Sets the `integrality` of a node's outputs.
void tlu_track_integers(TluGraph *graph, const TluNode *node);
