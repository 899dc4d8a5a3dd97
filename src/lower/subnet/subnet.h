// A subnet stands in for float arithmetic between quantizers that is no function of one or two
// integers: a Softmax, say, or a pool of an activation. It is integer arithmetic and
// inner sites, and gives a source with a slack. docs/soundness.md has the argument for each bound.
#pragma once

#include "src/lower/state.h"

// The source for the result of a node that has no plain lowering. Where no subnet applies, it
// returns NULL and sets no error.
const TluSource *tlu_subnet_lower(TluPartition *partition, const TluNode *node, GError **error);
