// What a model's analysis takes for granted, beyond its operators.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// Fails unless the user has bound each dimension whose size matters.
bool tlu_onnx_check_bound(const TluGraph *graph, GError **error);

// Fills the plan's `premises`.
void tlu_onnx_list_premises(const Onnx__ModelProto *model, const TluGraph *graph, TluPlan *plan);
