// Cuts a graph into sites.
#pragma once

#include "src/graph/graph.h"
#include "src/sizing/sizing.h"

// `graph` has been through tlu_infer. The plan has no tables yet, and does not refer to the graph.
// Fails if there is no site at all.
TluPlan *tlu_partition(TluGraph *graph, const TluSettings *settings, TluAutoBits bits,
                       GError **error);
