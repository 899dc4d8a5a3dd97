// ONNX tensors, wherever and however their elements are stored.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/tensor.h"

// The folder in the model's path, and the one that holds its file. They differ if it is a link.
typedef struct {
    const char *named, *real;
} TluModelFolder;

typedef struct {
    TluArena *arena; // holds the messages, and keeps external files mapped
    TluModelFolder folder;
    GHashTable *files; // GBytes, by location
    GArray *used;      // gets a TluMapping of each file when it is first used; may be NULL
} TluTensorReader;

// A tensor of a type that tluforge cannot compute with gets its type and shape, but no data.
TluTensor *tlu_onnx_tensor(TluTensorReader *reader, const Onnx__TensorProto *proto, GError **error);

// The path of the tensor's external data, or NULL if it names none. The caller frees it.
char *tlu_onnx_data_path(const char *folder, const Onnx__TensorProto *proto);

// Whether `path` exists, and is beneath `folder` once all links are resolved.
bool tlu_onnx_is_beneath(const char *path, const char *folder);

// Moves any external data of the tensor into its own message.
bool tlu_onnx_take_in(TluTensorReader *reader, Onnx__TensorProto *proto, GError **error);
