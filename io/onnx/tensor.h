// ONNX tensors, wherever and however their elements are stored.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/tensor.h"

typedef struct {
    TluArena *arena;    // holds the messages, and keeps external files mapped
    const char *folder; // the model's
    GHashTable *files;  // GBytes, by location
    GPtrArray *used;    // gets a reference to each of those as it is first used; may be NULL
} TluTensorReader;

// A tensor of a type that has no arithmetic here gets its type and shape, but no data.
TluTensor *tlu_onnx_tensor(TluTensorReader *reader, const Onnx__TensorProto *proto, GError **error);

// The file that holds its data, or NULL if it names none. The caller frees it.
char *tlu_onnx_data_path(const char *folder, const Onnx__TensorProto *proto);

// Makes a tensor whose data is external hold that itself.
bool tlu_onnx_take_in(TluTensorReader *reader, Onnx__TensorProto *proto, GError **error);
