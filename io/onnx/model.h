// Reads an ONNX model.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"
#include "src/tables/plan.h"
#include "src/task/workers.h"

// The graph, sorted with its types and shapes inferred, and in fixed point if the settings ask. It
// points into `onnx`. A symbolic dimension of an input takes its extent from `settings`, by its own
// name or as INPUT[AXIS], and is otherwise 1, which is an error if its size matters.
TluGraph *tlu_onnx_graph(const TluOnnx *onnx, const TluSettings *settings, GError **error);

// Just which node reads and makes which tensor: no attributes, types or order.
TluGraph *tlu_onnx_skeleton(const Onnx__GraphProto *proto, GError **error);

// The model's sites. Those that `earlier` has too keep the bits that auto chose; it may be NULL.
// The search for the others runs on `workers`, or if that is NULL on threads of its own.
TluPlan *tlu_onnx_plan(const char *path, const TluSettings *settings, const TluPlan *earlier,
                       TluWorkers *workers, GError **error);
TluPlan *tlu_onnx_plan_opened(TluOnnx *onnx, const TluSettings *settings, const TluPlan *earlier,
                              TluWorkers *workers, GError **error);

// The hash that its plan would have, for much less work.
bool tlu_onnx_hash(const char *path, const TluSettings *settings, TluHash *hash, GError **error);
