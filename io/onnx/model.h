// Reads an ONNX model.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"
#include "src/tables/plan.h"
#include "src/task/workers.h"

// Returns the sorted graph, with its types and shapes inferred, and in fixed point if the settings
// ask for that. It points into `onnx`. The settings give a symbolic dimension its size, either by
// its name or as INPUT[AXIS]. Any other is taken to be 1, which is an error if its size matters.
TluGraph *tlu_onnx_graph(const TluOnnx *onnx, const TluSettings *settings, GError **error);

// Returns an unsorted graph that only says which tensors each node reads and writes.
TluGraph *tlu_onnx_skeleton(const Onnx__GraphProto *proto, GError **error);

// Returns the model's plan. Under --keep-bits auto, a site that is also in `earlier`, which may be
// NULL, keeps its bits from there. The search for the other sites' bits runs on `workers`, or on
// new threads if that is NULL.
TluPlan *tlu_onnx_plan(const char *path, const TluSettings *settings, const TluPlan *earlier,
                       TluWorkers *workers, GError **error);
TluPlan *tlu_onnx_plan_opened(TluOnnx *onnx, const TluSettings *settings, const TluPlan *earlier,
                              TluWorkers *workers, GError **error);

// Computes the hash of the model that its plan would record, without making the plan.
bool tlu_onnx_hash(const char *path, const TluSettings *settings, TluHash *hash, GError **error);
