// Opens a model in either format. Its first bytes tell which, whatever its name.
#pragma once

#include "io/onnx/file.h"

TluOnnx *tlu_model_open(const char *path, GError **error);

// The same, but no weights are copied. It is for a caller that needs them only while it plans,
// since a user may well save the model again in the course of a long run.
TluOnnx *tlu_model_open_briefly(const char *path, GError **error);
