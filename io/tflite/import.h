// Translates a .tflite file into an ONNX model whose nodes are TFLite's own ops, in a domain of
// their own. So every command reads one kind of model. No arithmetic is decided here.
#pragma once

#include <onnx.pb-c.h>

#include "src/base/arena.h"

bool tlu_is_tflite(GBytes *file);

// The model belongs to `arena`, and points into the file.
Onnx__ModelProto *tlu_tflite_import(TluArena *arena, GBytes *file, GError **error);
