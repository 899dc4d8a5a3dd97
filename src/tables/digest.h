// What makes two cells, two sites or two whole plans the same.
#pragma once

#include "src/tables/plan.h"

// A cell of a plan.
typedef struct {
    uint32_t site, cell;
} TluPlace;

// Cells with the same program, parameters and index rules have one recipe, and so one table.
typedef struct {
    GArray *firsts;  // TluPlace: the first cell with each recipe, in order
    GArray *of_cell; // uint32_t: the recipe of each cell of each site in turn
    GArray *starts;  // guint: where each site's cells start in that
} TluRecipes;

// The recipe of each of a site's cells.
static inline const uint32_t *tlu_site_recipes(const TluRecipes *recipes, size_t site) {
    return &g_array_index(recipes->of_cell, uint32_t, g_array_index(recipes->starts, guint, site));
}

TluRecipes tlu_recipes_of(const TluSite *sites, size_t count);
TluRecipes tlu_recipes_find(const TluPlan *plan);
void tlu_recipes_clear(TluRecipes *recipes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluRecipes, tlu_recipes_clear)

// Of everything about the site but its tables.
TluHash tlu_site_hash(const TluSite *site, TluHasher *hasher);

// Of the sites and their tables. It depends on no machine, method or library.
TluHash tlu_plan_digest(const TluPlan *plan);
