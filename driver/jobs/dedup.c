#include "driver/jobs/dedup.h"

typedef struct {
    TluStored table; // starts with its hash, so that an entry is its own key
    uint32_t number; // among the plan's tables, from 1; 0 until a cell uses it
} Built;

typedef struct {
    uint32_t recipe;
    TluWrongEntry entry;
} Fault;

struct TluDedupIndex {
    TluArena *arena;
    const TluRecipes *recipes;
    TluSpool *spool;
    GHashTable *by_hash;
    Built **by_recipe;
    GArray *faults;
};

TluDedupIndex *tlu_dedup_new(TluArena *arena, const TluRecipes *recipes, TluSpool *spool) {
    TluDedupIndex dedup = {
        arena,
        recipes,
        spool,
        tlu_arena_adopt(arena, tlu_hash_index_new(), (GDestroyNotify)g_hash_table_unref),
        tlu_new(arena, Built *, recipes->firsts->len),
        tlu_arena_array(arena, sizeof(Fault))};
    return tlu_arena_copy(arena, &dedup, 1, sizeof dedup);
}

static Built *intern(TluDedupIndex *dedup, const TluStored *table) {
    Built *built = g_hash_table_lookup(dedup->by_hash, table);
    if (!built) {
        built = tlu_arena_copy(dedup->arena, &(Built){*table, 0}, 1, sizeof(Built));
        g_hash_table_add(dedup->by_hash, built);
    }
    return built;
}

bool tlu_dedup_keep(TluDedupIndex *dedup, TluStored *table, const TluPacked *packed,
                    GError **error) {
    if (!g_hash_table_contains(dedup->by_hash, table) &&
        !tlu_spool_add(dedup->spool, packed, table, error))
        return false;
    *table = intern(dedup, table)->table;
    return true;
}

void tlu_dedup_assign(TluDedupIndex *dedup, uint32_t recipe, const TluStored *table,
                      const TluWrongEntry *wrong, uint32_t wrong_count) {
    for (uint32_t i = 0; i < wrong_count; i++)
        g_array_append_vals(dedup->faults, &(Fault){recipe, wrong[i]}, 1);
    dedup->by_recipe[recipe] = intern(dedup, table);
}

const TluStored *tlu_dedup_find(const TluDedupIndex *dedup, uint32_t recipe) {
    return dedup->by_recipe[recipe] ? &dedup->by_recipe[recipe]->table : NULL;
}

void tlu_dedup_finish(TluDedupIndex *dedup, TluPlan *plan, TluResults *results) {
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        for (uint32_t cell = 0; tlu_site_is_stored(site) && cell < site->cell_count; cell++) {
            Built *built = dedup->by_recipe[tlu_site_recipes(dedup->recipes, i)[cell]];
            if (!built->number)
                built->number = g_array_append_val(plan->tables, built->table)->len;
            site->cells[cell].table = built->number - 1;
        }
    }
    for (guint i = 0; i < dedup->faults->len; i++) {
        const Fault *fault = &g_array_index(dedup->faults, Fault, i);
        tlu_results_add_wrong(results, dedup->by_recipe[fault->recipe]->number - 1,
                              g_array_index(dedup->recipes->firsts, TluPlace, fault->recipe),
                              &fault->entry, 1);
    }
}
