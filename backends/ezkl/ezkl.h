// A model and settings for ezkl, under which no input within the verified ranges leaves a limit.
#pragma once

#include "verify/results.h"

#define TLU_EZKL_MODEL "network.onnx"
#define TLU_EZKL_SETTINGS "settings.json"

typedef struct {
    uint32_t clips;
    TluRange lookup_range;
    GArray *risks; // TluRemark: those that no settings remove; the texts belong to the plan
} TluEzklExport;

// Writes both files into `folder`. Fails unless the plan, which is an artifact's, is the model's.
// It also fails if `results` have a failure that the export does not mend; NULL allows any.
bool tlu_export_ezkl(const char *model, const TluPlan *plan, const TluResults *results,
                     const char *folder, TluEzklExport *done, GError **error);
