// Finds the part of each cell's domain in which its function changes.
#pragma once

#include "src/tables/plan.h"

// Sets each cell's windows: for each input, the narrowest part of its domain to which it can be
// clamped with no change to the function, whatever the other input is. A function that never
// changes gets just the highest input of its domain.
void tlu_site_find_windows(TluSite *site);
