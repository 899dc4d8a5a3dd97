// Searches an input of token ids, or of one-hot rows, by substitution. Ids have no order, so the
// gradient at the embedding is used to estimate the gain from each of some other tokens.
#pragma once

#include "verify/witness/searcher.h"

typedef struct {
    const TluSearcher *searcher;
    const TluInputSpace *space;
    double *ids;
    const double *start; // no more ids than the radius may differ from these
    int64_t count;
} TluTokens;

TluRange tlu_token_ids(const TluInputSpace *space);

int64_t tlu_token_pick(TluRange ids, GRand *random);

// Changes about that share of the ids, and at least one. `values` and `gradients` are by node.
void tlu_tokens_substitute(const TluTokens *tokens, const TluTensor *const *values,
                           TluField *const *gradients, double share, GRand *random);
