#include "mpi/dedup.h"

typedef struct {
    TluStored table; // starts with its hash, so that an entry is its own key
    uint32_t number; // among the plan's tables, from 1; 0 until a cell uses it
} Built;

typedef struct {
    uint32_t recipe;
    TluWrongEntry entry;
} Fault;

struct TluStock {
    TluArena *arena;
    const TluRecipes *recipes;
    TluSpool *spool;
    GHashTable *by_hash;
    Built **by_recipe;
    GArray *faults;
};

TluStock *tlu_stock_new(TluArena *arena, const TluRecipes *recipes, TluSpool *spool) {
    TluStock stock = {
        arena,
        recipes,
        spool,
        tlu_arena_adopt(arena, tlu_hash_index_new(), (GDestroyNotify)g_hash_table_unref),
        tlu_new(arena, Built *, recipes->firsts->len),
        tlu_arena_array(arena, sizeof(Fault))};
    return tlu_arena_copy(arena, &stock, 1, sizeof stock);
}

static Built *intern(TluStock *stock, const TluStored *table) {
    Built *built = g_hash_table_lookup(stock->by_hash, table);
    if (!built) {
        built = tlu_arena_copy(stock->arena, &(Built){*table, 0}, 1, sizeof(Built));
        g_hash_table_add(stock->by_hash, built);
    }
    return built;
}

bool tlu_stock_keep(TluStock *stock, TluStored *table, const TluPacked *packed, GError **error) {
    if (!g_hash_table_contains(stock->by_hash, table) &&
        !tlu_spool_add(stock->spool, packed, table, error))
        return false;
    *table = intern(stock, table)->table;
    return true;
}

void tlu_stock_assign(TluStock *stock, uint32_t recipe, const TluStored *table,
                      const TluWrongEntry *wrong, uint32_t wrong_count) {
    for (uint32_t i = 0; i < wrong_count; i++)
        g_array_append_vals(stock->faults, &(Fault){recipe, wrong[i]}, 1);
    stock->by_recipe[recipe] = intern(stock, table);
}

const TluStored *tlu_stock_find(const TluStock *stock, uint32_t recipe) {
    return stock->by_recipe[recipe] ? &stock->by_recipe[recipe]->table : NULL;
}

void tlu_stock_finish(TluStock *stock, TluPlan *plan, TluResults *results) {
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        for (uint32_t cell = 0; tlu_site_is_stored(site) && cell < site->cell_count; cell++) {
            Built *built = stock->by_recipe[tlu_site_recipes(stock->recipes, i)[cell]];
            if (!built->number)
                built->number = g_array_append_val(plan->tables, built->table)->len;
            site->cells[cell].table = built->number - 1;
        }
    }
    for (guint i = 0; i < stock->faults->len; i++) {
        const Fault *fault = &g_array_index(stock->faults, Fault, i);
        tlu_results_add_wrong(results, stock->by_recipe[fault->recipe]->number - 1,
                              g_array_index(stock->recipes->firsts, TluPlace, fault->recipe),
                              &fault->entry, 1);
    }
}
