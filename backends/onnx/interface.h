// What an exported model declares of its inputs and outputs.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"

// Fixes each dimension whose size matters, drops the inputs that were frozen at their defaults, and
// replaces the shapes that the model declares with those that were inferred.
void tlu_export_interface(TluArena *arena, const TluGraph *graph, Onnx__ModelProto *model);
