// Follows which float tensors hold only integers.
#pragma once

#include "src/ops/op.h"

// Whether the node is a supported standard op of one of these types.
#define TLU_NODE_IS_ONE_OF(node, ...)                                                              \
    ((node) && !(node)->refusal && !*(node)->domain && TLU_IS_ONE_OF((node)->op_type, __VA_ARGS__))

// Finds the least and greatest element of a float constant. Returns false unless all are integers.
bool tlu_integer_range(TluGraph *graph, TluValue *constant, double *range);

// In a model that has a DequantizeLinear, a float input is never taken to hold integers.
void tlu_reset_input_integrality(TluGraph *graph);

// Sets the `integrality` of a node's outputs.
void tlu_track_integers(TluGraph *graph, const TluNode *node);
