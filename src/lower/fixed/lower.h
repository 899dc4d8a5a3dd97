// Lowers a float graph to fixed point. docs/precision.md has the rules.
#pragma once

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// Call this before tlu_infer, so that inference expands the ops that fixed point cannot lower as
// one.
void tlu_prepare_for_fixed(TluGraph *graph, const TluSettings *settings);

// Replaces the nodes of an inferred graph with integer ones. A node that has no form in fixed point
// stays as it is, and takes floats.
bool tlu_lower_to_fixed(TluGraph *graph, const TluSettings *settings, GError **error);
