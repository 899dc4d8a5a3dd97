// Completes the net with all that is not computed on its integers: the float edges, and any skipped
// part.
#pragma once

#include "src/lower/emit.h"

// After the pass over the graph. Gives the net its outputs, replaces every stand-in, and sorts it.
bool tlu_lower_edges(const TluEmitter *emitter, GError **error);
