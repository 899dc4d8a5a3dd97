// Tidies an ONNX graph after a change.
#pragma once

#include "io/onnx/file.h"

typedef enum {
    TLU_PRUNE_NOTHING,
    TLU_PRUNE_CONSTANTS, // drops the constants that nothing reads
    TLU_PRUNE_ALL,       // drops all that no output depends on, except inputs
} TluPruning;

// Puts each node after its producers, and drops what `pruning` says. It then removes the
// declarations of tensors that are gone. Fails on a cycle or a tensor that nothing defines.
bool tlu_onnx_prune(TluArena *arena, Onnx__GraphProto *graph, TluPruning pruning, GError **error);

// Whether the node is ONNX's own op of that type.
bool tlu_onnx_node_is(const Onnx__NodeProto *node, const char *op_type);
