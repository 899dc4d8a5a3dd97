// A plan that rests on assumed ranges, beside one of the same model that assumed nothing.
#pragma once

#include "src/tables/plan.h"

// A clamp passes its table's values on, whatever its input. So that what follows is still proved,
// this has a site of the second plan declare those of its namesake in the first as well.
void tlu_declare_also(TluSite *proved, const TluSite *assumed);

// Marks the inputs of `plan` whose domains are not those of `proved`, and gives their cells the
// proved domains too. Of its identities, it leaves those that `proved` does not share.
void tlu_mark_assumed(TluPlan *plan, const TluPlan *proved);

// Adds to `names` copies of those identities of `plan` that in `proved` are sites with a clamp.
void tlu_find_lost_clamps(const TluPlan *plan, const TluPlan *proved, GHashTable *names);
