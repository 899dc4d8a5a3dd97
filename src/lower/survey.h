// Reports on the nodes of a finished pass: their ranges, and their risks under ezkl.
#pragma once

#include "src/lower/state.h"

// Fills the plan's `nodes`.
void tlu_list_nodes(const TluPartition *partition);

// Fills the plan's `risks` and `ezkl_needs`.
void tlu_list_risks(const TluPartition *partition);
