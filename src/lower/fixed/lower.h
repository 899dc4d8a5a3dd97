// Lowers a float graph to fixed point. docs/fixed-point.md has the rules.
#pragma once

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// `graph` has been through tlu_infer, with a `find_composite`. Its nodes give way to integer ones,
// but for those that have no fixed form, which stay as they are and take floats.
bool tlu_lower_to_fixed(TluGraph *graph, const TluSettings *settings, GError **error);
