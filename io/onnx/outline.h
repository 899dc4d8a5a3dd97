// What can be done with a model before it is parsed, and so before it takes any memory.
#pragma once

#include <stdint.h>

#include "src/base/error.h"

// Checks the limits. A file that is not a protobuf passes, since the parser gives the better
// message.
bool tlu_onnx_check_outline(GBytes *file, GError **error);

typedef struct {
    size_t initializer, size;
    const uint8_t *data;
} TluRawData;

// Returns the file without the raw data of its large initializers, which the parser would copy, and
// appends a TluRawData for each of those to `left`. A file with anything unusual is returned whole.
GBytes *tlu_onnx_leave_out_data(GBytes *file, GArray *left);
