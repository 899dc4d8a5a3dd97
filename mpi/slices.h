// What there is to check in a site, and how to cut it to size.
#pragma once

#include "mpi/unit.h"
#include "src/tables/identity.h"

// A TluCheckItem for each cell, but only one for cells that are alike in everything.
// `recipes` has each cell's. `audited` has a table for each recipe, plus 1, or 0 if none has been
// audited against it yet; it is updated.
GArray *tlu_site_items(const TluSite *site, const uint32_t *recipes, uint32_t *audited);

// Takes the first `points` of the item, or as near as whole rows allow, and leaves it the rest.
// Returns false if there is no rest.
bool tlu_item_split(TluCheckItem *item, uint64_t points, TluCheckItem *front);
