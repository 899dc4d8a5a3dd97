// An ONNX file as protobuf messages. Fields that the schema does not know survive a round trip.
#pragma once

#include <onnx.pb-c.h>

#include "io/batch.h"
#include "io/onnx/tensor.h"
#include "src/base/arena.h"
#include "src/base/sha256.h"

typedef struct {
    TluArena *arena; // holds the messages, and whatever is added to them
    const char *path;
    TluModelFolder folder;
    Onnx__ModelProto *model;
    TluHasher *hasher; // has taken in the file
    int sharers;       // beside whoever opened it
} TluOnnx;

TluOnnx *tlu_onnx_open(const char *path, GError **error);
void tlu_onnx_free(TluOnnx *onnx);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluOnnx, tlu_onnx_free)

// Keeps the file open for as long as `arena` lasts.
void tlu_onnx_share(TluOnnx *onnx, TluArena *arena);

// Parses one message into `arena`.
void *tlu_onnx_unpack(TluArena *arena, const ProtobufCMessageDescriptor *kind,
                      const TluTensor *bytes, GError **error);

// Makes each tensor of `graph` whose data is external, beside `onnx`, hold that itself.
bool tlu_onnx_take_in_data(TluOnnx *onnx, Onnx__GraphProto *graph, GError **error);

// Fails if writing `output`, which may be NULL, would destroy the model's external data.
bool tlu_onnx_check_output(const TluOnnx *onnx, const char *output, GError **error);

// Replaces `path` whole or not at all.
bool tlu_onnx_write(const Onnx__ModelProto *model, const char *path, GError **error);

// Writes a model that has parts of `onnx`, once the batch is committed. Their external data is
// taken in, unless it can be read from `path` too.
bool tlu_onnx_stage(TluOnnx *onnx, Onnx__ModelProto *model, const char *path, TluBatch *batch,
                    GError **error);

bool tlu_onnx_is_standard(const char *domain);
int tlu_onnx_opset(const Onnx__ModelProto *model);

// Appends the node's subgraphs, and theirs in turn.
void tlu_onnx_subgraphs(const Onnx__NodeProto *node, GPtrArray *graphs);

// Returns the graph and all its subgraphs. The caller frees the list.
GPtrArray *tlu_onnx_graphs(const Onnx__GraphProto *outer);

// Appends the address of each name that those subgraphs read, whether it is theirs or not.
void tlu_onnx_inner_uses(const Onnx__NodeProto *node, GPtrArray *uses);
