// Describes a site's nodes in text, for `inspect`.
#pragma once

#include "src/lower/chain.h"

// Sets the site's `ops` and `steps`.
void tlu_site_describe(TluArena *arena, TluSite *site, const TluChain *chain,
                       const TluBranch *branches);
