// Reports on the nodes of a finished pass.
#pragma once

#include "src/lower/state.h"

// The range of an integer of the graph. It is all that 2^53 allows if nothing bounds the value.
TluRange tlu_held_range(const TluEmitter *emitter, TluValue *value);

// Fills the plan's `nodes`.
void tlu_list_nodes(const TluPartition *partition);

// Fills the net's `views`, once the net is complete.
void tlu_list_views(const TluEmitter *emitter);
