// The types and shapes that an ONNX graph declares.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// The model's metadata marks an input as one-hot with a key made of this and the input's name.
#define TLU_ONE_HOT_KEY "tluforge.one_hot:"

// This one marks an input as state. Its value is that of every element before the first call.
#define TLU_STATE_KEY "tluforge.state:"

// Adds the graph's inputs and their symbols, with every dimension at the size given, or else at 1.
// The graph must have its initializers already. The size of each symbolic dimension is added to
// `extents`, by name.
bool tlu_onnx_inputs(TluGraph *graph, const Onnx__ModelProto *model, const TluSettings *settings,
                     GHashTable *extents, GError **error);

// Gives computed values the types and the `declared` shapes that the model states. Inference
// replaces such a type, except after an unknown op.
void tlu_onnx_declare(TluGraph *graph, Onnx__ValueInfoProto *const *infos, size_t count,
                      GHashTable *extents);

// A TluSymbol for each symbolic dimension of the model's inputs. They belong to `arena`.
const GArray *tlu_onnx_symbols(TluArena *arena, const Onnx__ModelProto *model);
