// Hashes that tell whether two cells, two sites or two whole plans are the same.
#pragma once

#include "src/tables/plan.h"

// Identifies one cell of a plan.
typedef struct {
    uint32_t site, cell;
} TluPlace;

// A recipe is all that a table is built from: a program, parameters and index rules. Recipes are
// numbered in order of first use, and the cells that have one recipe share one table.
typedef struct {
    GArray *firsts;  // TluPlace: the first cell with each recipe, in order
    GArray *of_cell; // uint32_t: the recipe of each cell of each site in turn
    GArray *starts;  // guint: where each site's cells start in `of_cell`
} TluRecipes;

// Returns the recipe of each of a site's cells.
static inline const uint32_t *tlu_site_recipes(const TluRecipes *recipes, size_t site) {
    return &g_array_index(recipes->of_cell, uint32_t, g_array_index(recipes->starts, guint, site));
}

TluRecipes tlu_recipes_of(const TluSite *sites, size_t count);
TluRecipes tlu_recipes_find(const TluPlan *plan);
void tlu_recipes_clear(TluRecipes *recipes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluRecipes, tlu_recipes_clear)

// Hashes everything about the site except its tables.
TluHash tlu_site_hash(const TluSite *site, TluHasher *hasher);

// Hashes the sites and their tables. The result depends on no machine, method or library.
TluHash tlu_plan_digest(const TluPlan *plan);
