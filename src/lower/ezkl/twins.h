// Tensors of a model that tract may find to be one and the same.
#pragma once

#include "src/lower/ezkl/state.h"

// Which operand a node passes on unchanged, as far as tract's patterns go; or NULL.
const TluValue *tlu_ezkl_passed_on(const TluNode *node);

// Gives a doubt to the node of each output that may be the same tensor as another.
void tlu_ezkl_doubt_twin_outputs(const TluGraph *graph);
