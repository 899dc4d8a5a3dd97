// Lowers the layout ops, for integers and for tensors of the model alike.
#pragma once

#include "src/graph/layout.h"
#include "src/lower/emit.h"

// Whether the net has ops for the layout op that makes `moved`. It has none where a shape is
// unknown, or for ops such as GatherND.
bool tlu_moves_are_known(const TluValue *moved);

// `x` through the layout op that makes `moved`. If that is a Pad, `fills` has what to fill with
// after each of its moves. Integers go through the model's own node if the moves are not known.
TluNetNode *tlu_emit_moves(const TluEmitter *emitter, const TluValue *moved, TluNetNode *x,
                           const TluField *const *fills);

// The same, where one field serves for every move. It may be NULL if nothing is filled.
TluNetNode *tlu_emit_moves_filling(const TluEmitter *emitter, const TluValue *moved, TluNetNode *x,
                                   const TluField *fill);

// Joins one part for each input of a Concat.
TluNetNode *tlu_emit_concat(const TluEmitter *emitter, const TluNode *concat, TluNetNode **parts);
