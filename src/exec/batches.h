// The net was analysed at one size of each batch axis. Arrays of another size, and those with one
// more leading axis of samples, are cut into pieces of the analysed shapes, which are run one by
// one.
#pragma once

#include "src/net/net.h"

typedef struct TluBatches TluBatches;

// Takes the shape of the array for each of the net's inputs, and fails unless they fit the net and
// each other. `is_used` says which nodes will be computed, and `wanted` lists those that are
// returned.
const TluBatches *tlu_batches_new(TluArena *arena, const TluNet *net, const TluShape *const *shapes,
                                  const bool *is_used, const GPtrArray *wanted, GError **error);

int64_t tlu_batches_pieces(const TluBatches *batches);

// The shape of the array that holds all the pieces of the node. Fails if it has too many axes.
bool tlu_batches_shape(const TluBatches *batches, const TluNetNode *node, TluShape *shape,
                       GError **error);

// Copies one piece of a node out of its array. A last piece that is short repeats its last sample.
void tlu_batches_cut(const TluBatches *batches, const TluNetNode *node, int64_t piece,
                     const TluTensor *array, TluTensor *tensor);

// The reverse. If other pieces have the same elements, only the first of them writes anything.
void tlu_batches_paste(const TluBatches *batches, const TluNetNode *node, int64_t piece,
                       const TluTensor *tensor, TluTensor *array);
