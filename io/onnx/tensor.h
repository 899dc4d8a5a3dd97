// ONNX tensors, wherever and however their elements are stored.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/tensor.h"

// Where a model is. The two differ if its name is a link.
typedef struct {
    const char *named, *real;
} TluModelFolder;

typedef struct {
    TluArena *arena; // holds the messages, and keeps external files mapped
    TluModelFolder folder;
    GHashTable *files; // GBytes, by location
    GPtrArray *used;   // gets a reference to each of those as it is first used; may be NULL
} TluTensorReader;

// A tensor of a type that has no arithmetic here gets its type and shape, but no data.
TluTensor *tlu_onnx_tensor(TluTensorReader *reader, const Onnx__TensorProto *proto, GError **error);

// The file that holds its data, or NULL if it names none. The caller frees it.
char *tlu_onnx_data_path(const char *folder, const Onnx__TensorProto *proto);

// Whether `path` exists, and is beneath `folder` once all links are resolved.
bool tlu_onnx_is_beneath(const char *path, const char *folder);

// Makes a tensor whose data is external hold that itself.
bool tlu_onnx_take_in(TluTensorReader *reader, Onnx__TensorProto *proto, GError **error);
