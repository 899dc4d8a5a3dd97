// A depthwise convolution of bytes. As products of matrices, each channel would be one of a single
// row.
#pragma once

#include "src/exec/grid.h"
#include "src/net/op.h"

typedef struct TluDepthwise TluDepthwise;

// Returns NULL if the node is another kind of convolution. The grid's lists must outlive the
// result.
const TluDepthwise *tlu_depthwise_new(TluArena *arena, const TluNetNode *node, const TluGrid *grid);

// Whether the input is stored as bytes, and the result as int32.
bool tlu_depthwise_takes(const TluEvaluating *at);

bool tlu_depthwise_evaluate(const TluDepthwise *depthwise, TluEvaluating *at, GError **error);
