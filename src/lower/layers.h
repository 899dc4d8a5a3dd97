// Which nodes of a model are its layers and which its edges, and how many layers were verified.
#pragma once

#include "src/lower/state.h"

// For each node, whether it and all that follows it may stay in floats as the model's tail.
const bool *tlu_find_tail(TluArena *arena, const TluGraph *graph);

// Counts the layers of a finished pass.
TluCoverage tlu_count_layers(const TluPartition *partition);
