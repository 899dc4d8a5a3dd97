// tract cancels layout ops against each other by changing the axes of all that lies between them.
// ezkl can misread a convolution or a pool whose axes have been changed.
#pragma once

#include "src/ops/op.h"

// For each value, whether tract may change its axes. The caller frees the array.
bool *tlu_ezkl_find_loose_axes(const TluGraph *graph);

// Whether tract turns the convolution into a product, since its kernel has one element.
bool tlu_ezkl_is_pointwise(const TluNode *node);
