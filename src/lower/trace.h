// Finds the sites that end at an integer by tracing it back to its sources.
#pragma once

#include "src/lower/state.h"

// For a node about to be visited: notes how far a trace back from its outputs could fork.
void tlu_trace_count_paths(TluPartition *partition, const TluNode *node);

// Adds the sites to the plan, or the reasons why there are none, and gives `result` as a source.
bool tlu_trace(TluPartition *partition, TluValue *result, const TluSource **source, GError **error);
