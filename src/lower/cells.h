// From a function and its sources to a site with cells, and back to bounds on its result.
#pragma once

#include "src/lower/chain.h"

typedef struct {
    const TluField *lo, *hi;
} TluBounds;

// Adds the site that runs `chain` on `count` branches to the plan, unless it is the identity.
// `bounds` gets what it declares. An error of TLU_UNSUPPORTED is a reason to skip it.
bool tlu_site_add(TluPartition *partition, const char *name, const TluChain *chain,
                  const TluBranch *branches, uint32_t count, TluBounds *bounds, GError **error);

// What `chain` makes of a constant.
bool tlu_chain_apply(TluArena *arena, const TluChain *chain, const TluField *constant,
                     TluBounds *bounds, GError **error);
