// One pass over the graph, in order. It gives each value a source if it can have one, and traces a
// site back from each integer that is cut.
#pragma once

#include "src/lower/state.h"

// Whether the node, which may be NULL, quantizes by a scale that is found at run time.
bool tlu_node_is_dynamic(const TluNode *node);

// Whether a float input is taken to hold whole numbers.
bool tlu_is_assumed_integer(const TluValue *input, const TluSettings *settings);

// Fills the plan and the net. A node that cannot be verified is listed in the plan, and is no
// error.
bool tlu_pass_run(TluPartition *self, GError **error);
