#include "mpi/jobs.h"
#include "mpi/unit.h"

enum { UNIT_ENTRIES = 1 << 21, UNIT_TABLES = 1024 };

typedef struct {
    TluStored table; // starts with its hash, so that an entry is its own key
    uint32_t number; // among the plan's tables, from 1; 0 until a cell uses it
} Built;

typedef struct {
    TluDealer dealer;
    const TluPlan *plan;
    const TluRecipes *recipes;
    TluSpool *spool;
    uint32_t dealt; // recipes
    TluArena *arena;
    GHashTable *by_hash;
    Built **by_recipe;
} Builder;

static const TluPlace *recipe_at(const Builder *self, uint32_t recipe) {
    return recipe < self->recipes->firsts->len
               ? &g_array_index(self->recipes->firsts, TluPlace, recipe)
               : NULL;
}

static uint32_t entries_of(const TluSite *site) {
    TluIndexing indexing = tlu_site_indexing(site);
    return tlu_indexing_entries(&indexing);
}

static bool next(TluDealer *dealer, GByteArray **unit, G_GNUC_UNUSED GError **error) {
    Builder *self = (Builder *)dealer;
    const TluPlace *first = recipe_at(self, self->dealt), *place = first;
    if (!first)
        return true;
    const TluSite *site = tlu_plan_site(self->plan, first->site);
    uint32_t room = CLAMP(UNIT_ENTRIES / entries_of(site), 1, UNIT_TABLES);
    *unit = tlu_unit_new((TluUnitHead){TLU_UNIT_BUILD, .ticket = self->dealt}, site);
    for (; room-- && place && place->site == first->site; place = recipe_at(self, ++self->dealt)) {
        tlu_wire_put(*unit, &place->cell, sizeof place->cell);
        tlu_wire_put(*unit, tlu_site_params(site, place->cell),
                     site->program.params * sizeof(double));
    }
    return true;
}

static bool take(TluDealer *dealer, uint32_t recipe, TluReader *reply, GError **error) {
    Builder *self = (Builder *)dealer;
    for (; tlu_wire_has_more(reply); recipe++) {
        Built fresh = {.table = *tlu_wire_get(reply, TluStored, 1)};
        TluPacked packed = tlu_unit_get_table(reply);
        Built *built = g_hash_table_lookup(self->by_hash, &fresh);
        if (!built) {
            if (!tlu_spool_add(self->spool, &packed, &fresh.table, error))
                return false;
            built = tlu_arena_copy(self->arena, &fresh, 1, sizeof fresh);
            g_hash_table_add(self->by_hash, built);
        }
        self->by_recipe[recipe] = built;
        dealer->done += packed.entries;
    }
    return true;
}

// Tables are numbered by first use, and not by arrival.
static void map_cells(const Builder *self, TluPlan *plan) {
    const uint32_t *recipe = (const uint32_t *)self->recipes->of_cell->data;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        for (TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++) {
            Built *built = self->by_recipe[*recipe++];
            if (!built->number)
                built->number = g_array_append_val(plan->tables, built->table)->len;
            cell->table = built->number - 1;
        }
    }
}

bool tlu_build(TluRanks *ranks, TluPlan *plan, const TluRecipes *recipes, TluSpool *spool,
               TluProgress *progress, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GHashTable) by_hash = tlu_hash_index_new();
    Builder self = {
        {next, take, "building", "entries", 0, 0},    plan, recipes, spool, 0, arena, by_hash,
        tlu_new(arena, Built *, recipes->firsts->len)};
    for (uint32_t recipe = 0; recipe_at(&self, recipe); recipe++)
        self.dealer.total += entries_of(tlu_plan_site(plan, recipe_at(&self, recipe)->site));
    if (!tlu_ranks_deal(ranks, &self.dealer, progress, error))
        return false;
    map_cells(&self, plan);
    return true;
}
