// The model that an artifact was compiled from, analysed again.
#pragma once

#include "io/onnx/file.h"
#include "src/lower/wiring.h"

typedef struct {
    const TluPlan *plan; // the artifact's
    TluPlan *derived;    // the model's, with its net
    TluOnnx *onnx;
    TluGraph *graph;
    TluWiring wiring;
} TluOrigin;

// Fails unless the plan, which is an artifact's, is the model's.
bool tlu_origin_open(TluOrigin *origin, const char *model, const TluPlan *plan, GError **error);

// Analyses the messages as they now are. Returns the plan that they give.
TluPlan *tlu_origin_analyse(TluOrigin *origin, const TluSettings *settings, GError **error);

void tlu_origin_clear(TluOrigin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluOrigin, tlu_origin_clear)
