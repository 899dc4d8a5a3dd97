// Opens a model in either format. Its first bytes tell which, whatever its name.
#pragma once

#include "io/onnx/file.h"

TluOnnx *tlu_model_open(const char *path, GError **error);
