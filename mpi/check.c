#include "mpi/jobs.h"
#include "mpi/unit.h"

enum {
    UNIT_BYTES = 1 << 22,
    // Each audited table has at least the few, and a site's tables share the many.
    FEW_SAMPLES = 4,
    MANY_SAMPLES = 256,
};

// A site that is still to be dealt.
typedef struct {
    uint32_t site;
    uint64_t first_cell; // among all the plan's
    double work;
} Pending;

typedef struct {
    TluDealer dealer;
    TluPlan *plan;
    const TluRecipes *recipes;
    TluShelf *shelf;
    TluMethod method;
    TluResults *results;
    uint32_t *audited; // for each recipe, 1 more than the table last audited against it
    GArray *pending;   // the largest last
    Pending open;      // the site in hand,
    GArray *slices;    // its slices,
    guint dealt;       // and how many of them have gone
} Checker;

// How many points make some tens of milliseconds. Any unit then hides the cost of its messages, and
// none keeps the other ranks waiting at the end.
static uint64_t unit_points(const TluSite *site, TluMethod method) {
    uint64_t cost = site->program.length + (tlu_program_has_elementary(&site->program) ? 100 : 0);
    if (method == TLU_REFERENCE)
        return MAX((UINT64_C(1) << 19) / cost, 1);
    return MAX((UINT64_C(1) << 31) / (cost + (site->program.inputs > 1 ? 100 : 0)), 1);
}

static int compare_work(const void *left, const void *right) {
    const Pending *a = left, *b = right;
    return (a->work > b->work) - (a->work < b->work);
}

static GArray *list_sites(const TluPlan *plan, TluMethod method) {
    GArray *pending = g_array_new(false, false, sizeof(Pending));
    for (Pending it = {0}; it.site < plan->sites->len; it.site++) {
        const TluSite *site = tlu_plan_site(plan, it.site);
        it.work = (double)tlu_site_points(site) / (double)unit_points(site, method);
        g_array_append_val(pending, it);
        it.first_cell += site->cell_count;
    }
    g_array_sort(pending, compare_work);
    return pending;
}

static const uint32_t *open_recipes(const Checker *self) {
    return &g_array_index(self->recipes->of_cell, uint32_t, self->open.first_cell);
}

static bool open_next_site(Checker *self) {
    if (self->pending->len == 0)
        return false;
    self->open = g_array_index(self->pending, Pending, self->pending->len - 1);
    g_array_set_size(self->pending, self->pending->len - 1);
    g_clear_pointer(&self->slices, g_array_unref);
    self->slices = tlu_site_slices(tlu_plan_site(self->plan, self->open.site), open_recipes(self));
    self->dealt = 0;
    return true;
}

// Completes the item, which still has the table of the one before, and adds it to the unit.
static bool put_item(Checker *self, GByteArray *unit, TluCheckItem *item, GError **error) {
    const TluSite *site = tlu_plan_site(self->plan, self->open.site);
    uint32_t cell = item->slice.cell, table = site->cells[cell].table;
    uint32_t *audited = &self->audited[open_recipes(self)[cell]];
    *item = (TluCheckItem){item->slice, table, .brings_table = table != item->table,
                           .audits = *audited != table + 1};
    *audited = table + 1;
    tlu_wire_put(unit, item, sizeof *item);
    tlu_wire_put(unit, tlu_site_params(site, cell), site->program.params * sizeof(double));
    if (!item->brings_table)
        return true;
    TluPacked packed;
    if (!self->shelf->fetch(self->shelf, tlu_plan_table(self->plan, table), &packed, error))
        return false;
    tlu_unit_put_table(unit, &packed);
    return true;
}

static bool fill_unit(Checker *self, GByteArray *unit, GError **error) {
    uint64_t room = unit_points(tlu_plan_site(self->plan, self->open.site), self->method);
    TluCheckItem item = {.table = UINT32_MAX};
    while (room && self->dealt < self->slices->len && unit->len < UNIT_BYTES) {
        bool is_split =
            tlu_slice_split(&g_array_index(self->slices, TluSlice, self->dealt), room, &item.slice);
        if (!put_item(self, unit, &item, error))
            return false;
        uint64_t entries = item.audits ? tlu_plan_table(self->plan, item.table)->entries : 0;
        room -= is_split ? room : MIN(room, tlu_slice_points(&item.slice) + entries);
        self->dealt += !is_split;
    }
    return true;
}

static bool next(TluDealer *dealer, GByteArray **unit, GError **error) {
    Checker *self = (Checker *)dealer;
    if ((!self->slices || self->dealt == self->slices->len) && !open_next_site(self))
        return true;
    const TluSite *site = tlu_plan_site(self->plan, self->open.site);
    TluUnitHead head = {TLU_UNIT_CHECK, self->open.site, self->method,
                        .samples = MAX(MANY_SAMPLES / site->cell_count, FEW_SAMPLES)};
    g_autoptr(GByteArray) made = tlu_unit_new(head, site);
    if (!fill_unit(self, made, error))
        return false;
    *unit = g_steal_pointer(&made);
    return true;
}

static bool take(TluDealer *dealer, uint32_t site, TluReader *reply, G_GNUC_UNUSED GError **error) {
    Checker *self = (Checker *)dealer;
    TluTally tally = *tlu_wire_get(reply, TluTally, 1);
    tally.histogram = (uint64_t *)tlu_wire_get(reply, uint64_t, tally.bins);
    tlu_tally_merge(tlu_results_tally(self->results, site), &tally);
    dealer->done += tally.points;
    while (tlu_wire_has_more(reply)) {
        const TluAudit *audit = tlu_wire_get(reply, TluAudit, 1);
        const TluWrongEntry *wrong = tlu_wire_get(reply, TluWrongEntry, audit->wrong_entries);
        if (audit->wrong_entries)
            tlu_results_add_wrong(self->results, audit->table, (TluPlace){site, audit->cell}, wrong,
                                  audit->wrong_entries);
        if (!tlu_hash_equal(&audit->hash, &(TluHash){0}))
            tlu_plan_table(self->plan, audit->table)->hash = audit->hash;
    }
    return true;
}

TluResults *tlu_check(TluRanks *ranks, TluPlan *plan, const TluRecipes *recipes, TluShelf *shelf,
                      TluMethod method, TluProgress *progress, GError **error) {
    g_autoptr(TluResults) results = tlu_results_new(plan->sites->len);
    g_autofree uint32_t *audited = g_new0(uint32_t, recipes->firsts->len);
    g_autoptr(GArray) pending = list_sites(plan, method);
    Checker self = {{next, take, "verifying", "points", 0, tlu_plan_points(plan)},
                    plan,
                    recipes,
                    shelf,
                    method,
                    results,
                    audited,
                    .pending = pending};
    bool is_done = tlu_ranks_deal(ranks, &self.dealer, progress, error);
    g_clear_pointer(&self.slices, g_array_unref);
    results->digest = tlu_plan_digest(plan);
    return is_done ? g_steal_pointer(&results) : NULL;
}
