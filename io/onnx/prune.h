// Tidies an ONNX graph after a change.
#pragma once

#include "io/onnx/file.h"

typedef enum {
    TLU_PRUNE_NOTHING,
    TLU_PRUNE_CONSTANTS, // that nothing reads
    TLU_PRUNE_ALL,       // that no output depends on; inputs stay
} TluPruning;

// Puts each node after its producers, drops what `pruning` says, and then what is declared of
// tensors that are no longer there. Fails on a cycle or a tensor that nothing defines.
bool tlu_onnx_prune(TluArena *arena, Onnx__GraphProto *graph, TluPruning pruning, GError **error);

bool tlu_onnx_node_is(const Onnx__NodeProto *node, const char *op_type);
