// From a function and its sources to a site with cells.
#pragma once

#include "src/lower/chain.h"

// Adds the site that runs `chain` on `count` branches to the plan and to the net, unless it is the
// identity. `*x` gets its result, which has the shape of `frame`. It is left NULL if the site is
// only counted, as a large one is at first. An error of TLU_UNSUPPORTED is a reason to skip it.
bool tlu_site_add(TluPartition *partition, const char *name, const TluValue *frame,
                  const TluChain *chain, const TluBranch *branches, uint32_t count, TluNetNode **x,
                  GError **error);

// A site inside a subnet. It runs `chain` on the tensor that `source` stands for, and then `last`.
typedef struct {
    const TluValue *input, *output;
    const TluSource *source;
    TluChain chain;
    TluProgram last;
    const char *formula; // what `last` computes, for display
} TluInnerSite;

// Returns its result. `*drift` gets how far the slack of the source can move that.
TluNetNode *tlu_inner_site_add(TluPartition *partition, const TluInnerSite *inner, uint64_t *drift,
                               GError **error);

// What `chain` makes of a constant.
const TluField *tlu_chain_apply(TluArena *arena, const TluChain *chain, const TluField *constant,
                                GError **error);
