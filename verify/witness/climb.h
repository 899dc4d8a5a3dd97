// One attempt at one goal, by steps along the sign of the gradient.
#pragma once

#include "verify/witness/searcher.h"

typedef struct {
    uint32_t goal, attempt;
    uint32_t steps; // with none, the start is only brought within its range
} TluClimb;

// Returns the best inputs that it found, which belong to `arena`. `start` may be NULL.
const TluTensor *const *tlu_climb(const TluSearcher *searcher, TluArena *arena, TluClimb climb,
                                  const TluTensor *const *start, GError **error);

// Runs the whole net on the inputs, and gives the score of every goal.
bool tlu_score_all(const TluSearcher *searcher, const TluTensor *const *inputs, double *scores,
                   GError **error);
