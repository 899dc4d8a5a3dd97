// The inputs that a search has come to, and the steps that change them.
#pragma once

#include "verify/witness/searcher.h"

typedef struct TluCandidate TluCandidate;

// It starts from those inputs, or at random if they are NULL. It belongs to `arena`.
TluCandidate *tlu_candidate_new(TluArena *arena, const TluSearcher *searcher,
                                const TluTensor *const *start, GRand *random, GError **error);

// The inputs as the net takes them. They belong to `arena`.
const TluTensor **tlu_candidate_inputs(const TluCandidate *self, TluArena *arena);

// The same with each number at the lower or the upper end of what it may be.
const TluTensor **tlu_candidate_corner(const TluCandidate *self, TluArena *arena, bool is_upper);

// Goes back to earlier inputs.
void tlu_candidate_set(TluCandidate *self, const TluTensor *const *inputs);

// Moves each number at random, by up to that share of its range.
void tlu_candidate_shake(TluCandidate *self, double share);

// By how much the gradient says that a step across each number's whole range would gain.
double tlu_candidate_leverage(const TluCandidate *self, TluField *const *gradients);

typedef struct {
    const TluTensor *const *values; // of each node
    TluField *const *gradients;     // likewise
    double share;    // of its range, by which each number moves; or of the tokens, that change
    double momentum; // the weight of the earlier gradients
} TluStride;

// Moves each number by the sign of its gradient, and substitutes some tokens.
void tlu_candidate_step(TluCandidate *self, const TluStride *stride);
