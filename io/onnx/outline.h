// The limits on a model that can be checked before it is parsed, and so before it takes any memory.
#pragma once

#include "src/base/error.h"

// A file that is not a protobuf passes, since the parser gives the better message for it.
bool tlu_onnx_check_outline(GBytes *file, GError **error);
