// ezkl sees a model only after its reader, tract, has rewritten it. This finds the nodes for which
// the result has not been tested to be what the rules here give.
#pragma once

#include "src/lower/ezkl/state.h"

// Gives each such node of the float graph a doubt, and sets `is_sliced` in the facts. The doubts
// that depend on scales are found later, as each node is lowered.
void tlu_ezkl_find_doubts(TluEzkl *self);
