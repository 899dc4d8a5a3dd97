// Replaces each call of a model-local function with the function's own nodes.
#pragma once

#include "io/onnx/file.h"

// A call is left alone if tluforge knows an op of that name, or if the function has a subgraph. The
// new messages belong to `arena`.
bool tlu_onnx_inline_functions(TluArena *arena, Onnx__ModelProto *model, GError **error);
