// The best score that each element of a goal's node can have. It tells a search which element to
// push, and which goals no input can meet.
#pragma once

#include "verify/witness/searcher.h"

// By the proved bounds.
const TluField *tlu_proved_ceiling(const TluSearcher *searcher, TluArena *arena,
                                   const TluGoal *goal, GError **error);

// Whether the goal is on a first layer: a product of weights by elements of the input, each of
// which may have passed through functions of its own.
bool tlu_is_on_first_layer(const TluSearcher *searcher, const TluGoal *goal);

// For such a goal, where each element of the inputs lies between `lowest` and `highest`. It is
// exact if those functions are monotone, and no sum takes one element twice.
const TluField *tlu_first_ceiling(const TluSearcher *searcher, TluArena *arena, const TluGoal *goal,
                                  const TluTensor *const *lowest, const TluTensor *const *highest,
                                  GError **error);
