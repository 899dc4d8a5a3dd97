// Estimates how often a runtime that sums in floats rounds the other way than the exact sum does.
#pragma once

#include "src/lower/chain.h"

// The share of the site's points at which its output changes if each such sum is off by 2^-22 of
// itself, which is a few units of a float32. A large site is sampled, always at the same points.
double tlu_site_ties(const TluSite *site, const TluBranch *branches);
