// The tables that workers have built, each distinct one once.
#pragma once

#include "io/spool.h"
#include "verify/results.h"

typedef struct TluDedupIndex TluDedupIndex;

TluDedupIndex *tlu_dedup_new(TluArena *arena, const TluRecipes *recipes, TluSpool *spool);

// Sets the table's place, and spools it unless an equal one is there.
bool tlu_dedup_keep(TluDedupIndex *dedup, TluStored *table, const TluPacked *packed,
                    GError **error);

// Gives a recipe a table that has a place, with what its audit found wrong.
void tlu_dedup_assign(TluDedupIndex *dedup, uint32_t recipe, const TluStored *table,
                      const TluWrongEntry *wrong, uint32_t wrong_count);

// The recipe's table, or NULL if it has none yet.
const TluStored *tlu_dedup_find(const TluDedupIndex *dedup, uint32_t recipe);

// Once every recipe has one: numbers the tables by first use, and tells the plan and the results.
void tlu_dedup_finish(TluDedupIndex *dedup, TluPlan *plan, TluResults *results);
