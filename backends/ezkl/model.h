// Prints a net that was lowered by ezkl's rules as a model for ezkl.
#pragma once

#include "io/ezkl/circuit.h"
#include "io/onnx/file.h"

typedef struct {
    Onnx__ModelProto *model;
    TluEzklSize size;
    GArray *repairs; // TluRemark: what it has that the user's model has not
} TluEzklModel;

// `settings` are those whose choices the export keeps. The result belongs to `arena`.
bool tlu_ezkl_print(TluArena *arena, const TluPlan *plan, const TluNet *net,
                    const TluSettings *settings, TluEzklModel *printed, GError **error);
