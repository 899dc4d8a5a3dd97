// The tables that workers have built, each distinct one once.
#pragma once

#include "io/spool.h"
#include "verify/results.h"

typedef struct TluStock TluStock;

TluStock *tlu_stock_new(TluArena *arena, const TluRecipes *recipes, TluSpool *spool);

// Takes a recipe's table, and what its audit found wrong.
bool tlu_stock_add(TluStock *stock, uint32_t recipe, const TluHash *hash, const TluPacked *packed,
                   const TluWrongEntry *wrong, uint32_t wrong_count, GError **error);

// Once every recipe has one: numbers the tables by first use, and tells the plan and the results.
void tlu_stock_finish(TluStock *stock, TluPlan *plan, TluResults *results);
