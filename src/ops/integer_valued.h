// Some models keep integers in float tensors, and quantize with Floor and Clip. This finds those
// tensors and gives each an integer value in the graph, so that later passes need no special case.
#pragma once

#include "src/ops/op.h"

// An `expand` for a node that has just been inferred. It adds any nodes that must come before this
// one, and returns the value that replaces the node's output, or NULL if the node stays.
TluValue *tlu_expose_integers(TluSplice *splice, const TluNode *node);
