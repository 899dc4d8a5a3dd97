// Which sites do nothing but rescale an accumulator, and so need no table.
#pragma once

#include "src/lower/chain.h"

// For a node about to be visited: whether it is the first quantizer after such an accumulator.
bool tlu_rescale_ends_at(const TluPartition *partition, const TluNode *node);

// For a node just visited: notes which of its outputs are still such accumulators.
void tlu_rescale_follow(TluPartition *partition, const TluNode *node);

// Makes the site a rebase, if the settings ask and it can be one. Its cells must have their
// parameters. `stage` is NULL unless the site is the stage of a kernel.
bool tlu_rescale_site(const TluPartition *partition, TluSite *site, const TluStage *stage,
                      const TluChain *chain, const TluBranch *branches, GError **error);
