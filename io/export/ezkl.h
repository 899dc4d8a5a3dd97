// A model and settings for ezkl, under which no input within the verified ranges leaves a limit.
#pragma once

#include "src/tables/plan.h"

#define TLU_EZKL_MODEL "network.onnx"
#define TLU_EZKL_SETTINGS "settings.json"

typedef struct {
    uint32_t clips;
    TluRange lookup_range;
    GArray *risks; // TluRemark: those that no settings remove; the texts belong to the plan
} TluEzklExport;

// Writes both files into `folder`. Fails unless the plan, which is an artifact's, is the model's.
bool tlu_export_ezkl(const char *model, const TluPlan *plan, const char *folder,
                     TluEzklExport *done, GError **error);
