// The premises of a plan: what its analysis assumes about the model's inputs and sizes.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// Fails unless the user has given a size to each dimension whose size matters.
bool tlu_onnx_check_bound(const TluGraph *graph, GError **error);

// Fills the plan's `premises`.
void tlu_onnx_list_premises(const Onnx__ModelProto *model, const TluGraph *graph, TluPlan *plan);
