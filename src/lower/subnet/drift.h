// How far a site's result can move when its input is a little off.
#pragma once

#include "src/lower/chain.h"

// Sets the slack and the drift of a site that has its cells, if one of its sources has a slack.
bool tlu_site_find_drift(TluSite *site, const TluBranch *branches, GError **error);
