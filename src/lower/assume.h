// The ranges that a user gave, and what follows from them.
#pragma once

#include "src/lower/state.h"

typedef struct TluAssumed TluAssumed;

// Finds the tensor of each assumption in the settings. Fails if one has none. Unless they are
// `believed` they narrow nothing, but sites still start where they would.
TluAssumed *tlu_assumed_new(TluArena *arena, const TluGraph *graph, const TluSettings *settings,
                            bool believed, GError **error);

// Narrows the source that `value` has just been given. Fails if nothing is left of it.
bool tlu_assume_source(TluAssumed *assumed, TluPartition *partition, const TluValue *value,
                       GError **error);

// Sets the bounds of a value that is not live, from its own range and its operands' bounds.
void tlu_assume_bounds(TluAssumed *assumed, TluPartition *partition, TluValue *value);

// All that is known of an integer that the model's own node computes: its type, the clamps of that
// node, and what follows from the ranges that were given for floats.
TluBounds tlu_untabled_bounds(const TluPartition *partition, const TluValue *value);

// Such an integer as it enters the net from `tensor`.
TluNetNode *tlu_emit_untabled(const TluPartition *partition, const TluValue *value,
                              TluNetNode *tensor);

// Warns of each range that neither of the above has used.
void tlu_assumed_warn(const TluAssumed *assumed, TluPlan *plan);
