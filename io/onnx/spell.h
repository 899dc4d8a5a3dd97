// What a net keeps of an ONNX model as ONNX: the nodes that an export repeats, and the model's
// envelope. With those, an export has no need of the model.
#pragma once

#include "io/onnx/file.h"
#include "src/graph/graph.h"
#include "src/net/net.h"

// Fills the net's `envelope`, and the bytes of each spelling.
bool tlu_onnx_spell(TluOnnx *onnx, const TluGraph *graph, TluNet *net, GError **error);

// Corrects what `info` declares of a tensor. Each extent that is known, and is no batch axis,
// becomes a number.
void tlu_onnx_declare_as(TluArena *arena, Onnx__ValueInfoProto *info, TluType type,
                         const TluShape *shape, const TluBatching *batching);

// Does so for the model's inputs and outputs, and drops its other declarations and the inputs that
// were frozen.
void tlu_onnx_fix_interface(TluArena *arena, const TluGraph *graph, Onnx__ModelProto *model);
