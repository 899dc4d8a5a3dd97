// The ranges that a user gave, and what follows from them.
#pragma once

#include "src/lower/state.h"

// Finds the tensor of each range in the settings, and fails if one names none. Ranges that are not
// `believed` narrow nothing, but sites still start at the same tensors.
TluAssumed *tlu_assumed_new(TluArena *arena, const TluGraph *graph, const TluSettings *settings,
                            bool believed, GError **error);

// Narrows the source that `value` has just been given. Fails if no value is left in it.
bool tlu_assume_source(TluPartition *partition, const TluValue *value, GError **error);

// Sets the bounds of a value that is not live, from its own range and its operands' bounds.
void tlu_assume_bounds(TluPartition *partition, TluValue *value);

// All that is known of an integer that the model's own node computes: its type, the clamps of that
// node, and what follows from the ranges that were given for floats.
TluBounds tlu_untabled_bounds(const TluPartition *partition, const TluValue *value);

// Such an integer as it enters the net from `tensor`.
TluNetNode *tlu_emit_untabled(const TluPartition *partition, const TluValue *value,
                              TluNetNode *tensor);

// Warns of the ranges that had no effect.
void tlu_assumed_warn(const TluAssumed *assumed, TluPlan *plan);

// Whether the user gave a range for the value.
bool tlu_assumed_has(const TluAssumed *assumed, const TluValue *value);
