// Estimates how one element of the net changes with every tensor before it. It only steers a
// search, and no result rests on it.
#pragma once

#include "src/exec/executor.h"

typedef struct TluBackward TluBackward;

// The executor must want all nodes. The result belongs to `arena`.
const TluBackward *tlu_backward_new(TluArena *arena, const TluExecutor *executor, GError **error);

// Whether the node depends on an input of the net.
bool tlu_backward_varies(const TluBackward *backward, const TluNetNode *node);

// `gradients` has a place for each node, in which the caller has put the gradient at `last`. Those
// of the inputs and of the gathers are filled where they are not 0, and belong to `arena`.
bool tlu_backward_run(const TluBackward *backward, TluArena *arena, const TluTensor *const *values,
                      const TluNetNode *last, TluField **gradients, GError **error);
