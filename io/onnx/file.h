// An ONNX file as protobuf messages. Fields that the schema does not know survive a round trip.
#pragma once

#include <onnx.pb-c.h>

#include "io/batch.h"
#include "io/onnx/tensor.h"
#include "src/base/mapping.h"
#include "src/base/sha256.h"

typedef struct {
    TluArena *arena; // holds the messages, and whatever is added to them
    const char *path;
    TluModelFolder folder;
    Onnx__ModelProto *model;
    TluMapping file;    // if the model's large tensors were left in it; otherwise it has no bytes
    TluHasher *hasher;  // has hashed the file's bytes
    int sharers;        // the number of owners other than the one that opened it
    bool is_translated; // the file is in another format
} TluOnnx;

// The file at `path`, hashed, but as yet with no model.
TluOnnx *tlu_onnx_new(GBytes *file, const char *path);

// Keeps the file mapped, for the tensors that lie in it.
void tlu_onnx_keep_file(TluOnnx *onnx, const TluMapping *file);

// Reads the bytes of the ONNX file that is at `path`, or is to be written there.
TluOnnx *tlu_onnx_parse(GBytes *file, const char *path, GError **error);

// The same for a mapped file, but its large tensors stay where they are, as external data does.
TluOnnx *tlu_onnx_parse_in_place(const TluMapping *file, const char *path, GError **error);

void tlu_onnx_free(TluOnnx *onnx);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluOnnx, tlu_onnx_free)

// Keeps the file open for as long as `arena` lasts.
void tlu_onnx_share(TluOnnx *onnx, TluArena *arena);

// Gives each unnamed tensor of the graph the empty name, so that no other code meets NULL.
void tlu_onnx_name_all(Onnx__GraphProto *graph);

// Parses one message into `arena`.
void *tlu_onnx_unpack(TluArena *arena, const ProtobufCMessageDescriptor *kind,
                      const TluTensor *bytes, GError **error);

// Moves the external data of each tensor in `graph` into the tensor's own message. The data files
// are looked for beside `onnx`.
bool tlu_onnx_take_in_data(TluOnnx *onnx, Onnx__GraphProto *graph, GError **error);

// Fails if writing `output`, which may be NULL, would destroy the model's external data.
bool tlu_onnx_check_output(const TluOnnx *onnx, const char *output, GError **error);

// The bytes of a file. `path` is for the message.
GBytes *tlu_onnx_pack(const Onnx__ModelProto *model, const char *path, GError **error);

// Adds the model to the batch, as the file `path`.
bool tlu_onnx_add(TluBatch *batch, const Onnx__ModelProto *model, const char *path, GError **error);

// Adds a model made from parts of `onnx` to the batch. Any external data is moved into the model,
// unless a model at `path` can read the same files.
bool tlu_onnx_stage(TluOnnx *onnx, Onnx__ModelProto *model, const char *path, TluBatch *batch,
                    GError **error);

// Whether the domain is that of ONNX's own ops.
bool tlu_onnx_is_standard(const char *domain);

// The version of those ops that the model imports, or 0.
int tlu_onnx_opset(const Onnx__ModelProto *model);

// Appends the node's subgraphs, and theirs in turn.
void tlu_onnx_subgraphs(const Onnx__NodeProto *node, GPtrArray *graphs);

// Returns the graph and all its subgraphs. The caller frees the list.
GPtrArray *tlu_onnx_graphs(const Onnx__GraphProto *outer);

// Appends the address of each name that the node's subgraphs read, wherever it is defined.
void tlu_onnx_inner_uses(const Onnx__NodeProto *node, GPtrArray *uses);
