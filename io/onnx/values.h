// The types and shapes that an ONNX graph declares.
#pragma once

#include <onnx.pb-c.h>

#include "src/graph/graph.h"
#include "src/tables/plan.h"

// A key of the model's metadata that is this and an input's name marks that input as one-hot.
#define TLU_ONE_HOT_KEY "tluforge.one_hot:"

// Adds the graph's inputs and their symbols, with every dimension at the size given, or else at 1.
// Its initializers must be there already.
// `extents` learns the extent of each symbolic dimension, by name.
bool tlu_onnx_inputs(TluGraph *graph, const Onnx__ModelProto *model, const TluSettings *settings,
                     GHashTable *extents, GError **error);

// Gives computed values the types that the model says they have, which count only after an unknown
// op, and their `declared` shapes.
void tlu_onnx_declare(TluGraph *graph, Onnx__ValueInfoProto *const *infos, size_t count,
                      GHashTable *extents);

// A TluSymbol for each symbolic dimension of the model's inputs. They belong to `arena`.
const GArray *tlu_onnx_symbols(TluArena *arena, const Onnx__ModelProto *model);
