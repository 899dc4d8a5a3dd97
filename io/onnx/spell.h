// The parts of a model that a net keeps as serialized ONNX, so that an export does not need the
// model. A spelling is a node that the export repeats unchanged. The envelope is the model without
// its nodes, its initializers and the declarations of its inner tensors.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"
#include "src/net/net.h"

// Fills the net's `envelope`, and the bytes of each spelling.
bool tlu_onnx_spell(TluOnnx *onnx, const TluGraph *graph, TluNet *net, GError **error);

// Corrects the type and shape that `info` declares. Each axis of known size, other than a batch
// axis, is declared with that size.
void tlu_onnx_declare_as(TluArena *arena, Onnx__ValueInfoProto *info, TluType type,
                         const TluShape *shape, const TluBatching *batching);
