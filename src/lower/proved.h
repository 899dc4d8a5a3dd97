// Compares a plan that rests on the user's ranges with a plan of the same model that assumes
// nothing.
#pragma once

#include "src/tables/plan.h"

// A site that clamps gives values from its table, whatever its input. So that what follows it is
// still proved, this adds the outputs of the site in the first plan to those of its namesake in the
// second.
void tlu_declare_also(TluSite *proved, const TluSite *assumed);

// Marks the inputs of `plan` whose domains differ from those of `proved`, and gives their cells the
// proved domains too. Drops the identities of `plan` that are identities in `proved` as well.
void tlu_mark_assumed(TluPlan *plan, const TluPlan *proved);

// Adds to `names` the identities of `plan` that are sites with a clamp in `proved`.
void tlu_find_lost_clamps(const TluPlan *plan, const TluPlan *proved, GHashTable *names);
