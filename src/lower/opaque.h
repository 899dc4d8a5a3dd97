// The model's own nodes, in the net.
#pragma once

#include "src/lower/emit.h"

// The model's node as it is, on the model's tensors. If `first` is not NULL, it takes the place of
// the first input, and the result has its type.
TluNetNode *tlu_emit_opaque(const TluEmitter *emitter, const TluNode *node, TluNetNode *first);

// One of the outputs of such a node.
TluNetNode *tlu_emit_result(const TluEmitter *emitter, TluNetNode *opaque, const TluValue *output,
                            TluType type);

// Asks the front end to spell `origin` for the node.
void tlu_node_spell(TluArena *arena, TluNetNode *node, const TluNode *origin);

// Whether it is a Softmax, an ArgMax or the like, with which a model may end.
bool tlu_node_is_head(const TluNode *node);
