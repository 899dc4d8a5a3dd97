// Ranges that tluforge assumes by itself, for the inputs of a transformer that need none from the
// user. Each is listed among the assumptions, and stops a run that leaves it.
#pragma once

#include "src/lower/state.h"

// The integers of an input that is an attention mask, which are then 0 or 1.
TluNetNode *tlu_limit_mask(const TluPartition *partition, const TluValue *input, TluNetNode *x);

// The source for the result of a Cached or a Length node.
const TluSource *tlu_limit_node(const TluPartition *partition, const TluNode *node, GError **error);
