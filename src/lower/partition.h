// Lowers a graph to a net, and cuts it into sites.
#pragma once

#include "src/graph/graph.h"
#include "src/sizing/sizing.h"

// `graph` has been through tlu_infer. The plan has no tables yet, and its net points into the
// graph. Fails if no layer of the model can be verified.
TluPlan *tlu_partition(TluGraph *graph, const TluSettings *settings, TluAutoBits bits,
                       GError **error);
