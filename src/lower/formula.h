// Describes a site's nodes in text, for `inspect`.
#pragma once

#include "src/lower/chain.h"

// Sets the site's `ops` and `steps`.
void tlu_site_describe(TluArena *arena, TluSite *site, const TluChain *chain,
                       const TluBranch *branches);

// Adds one more step to that description, as a part of `node`.
void tlu_site_describe_last(TluArena *arena, TluSite *site, const TluNode *node,
                            const char *formula);
