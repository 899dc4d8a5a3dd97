// The model again in standard ONNX ops, as the integer program that was verified.
#pragma once

#include "src/forms/store.h"

// Fails unless the plan, which is an artifact's, is the model's. Appends a TluRemark to `foreign`
// for each node that had to stay as it was and is not standard; its texts belong to the plan.
// Probes are described in docs/exporting.md.
bool tlu_export_onnx(const char *model, const TluPlan *plan, TluTableStore *store, const char *path,
                     bool has_probes, GArray *foreign, GError **error);
