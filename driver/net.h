// The net of an artifact, with its weights, for the commands that compute with it.
#pragma once

#include "driver/driver.h"
#include "io/onnx/file.h"
#include "src/exec/executor.h"

// Takes the net from --model, which must be the model that the artifact was compiled from, or else
// from the artifact, which must then hold its weights. Its sites are those of the artifact's plan.
// It lasts as long as both the driver and the artifact do. Fails too if -o would destroy the model.
// `model` may be NULL. Otherwise it gets the opened model, or NULL if there is no --model.
const TluNet *tlu_driver_net(TluDriver *driver, TluArtifact *artifact, TluOnnx **model,
                             GError **error);

// The plan that today's rules make of --model, which must be the artifact's, under its settings.
const TluPlan *tlu_driver_replan(TluDriver *driver, const TluArtifact *artifact, TluOnnx **model,
                                 GError **error);

// How to run that net with the artifact's tables. No node is wanted yet.
TluExecution tlu_driver_execution(const TluDriver *driver, TluArtifact *artifact,
                                  const TluNet *net);

// Fails if the weights of --model have been written to since they were compared with the
// artifact's.
bool tlu_driver_check_model(const TluDriver *driver, GError **error);
