// How long `prove` takes over a slice cannot be told beforehand, so a unit stops when its allowance
// is spent and hands back the rest. That is dealt again in several units, and so a hard site soon
// spreads over all the ranks, while an easy one of any size takes a single unit.
#include "mpi/jobs.h"
#include "mpi/unit.h"
#include "verify/estimate.h"

enum {
    UNIT_BYTES = 1 << 22,
    UNIT_SLICES = 512,
    // Beyond this many threads units grow, so that the leader deals no more of them a second.
    THREADS_A_MOMENT = 128,
    FAN_OUT = 32, // at most, of what one unit hands back
};

// Slices of one site that are still to be dealt.
typedef struct {
    uint32_t site;
    GArray *slices; // NULL until the site's turn comes
    guint dealt;
    uint64_t points; // for each unit
    double work;
} Batch;

typedef struct {
    TluDealer dealer;
    TluPlan *plan;
    const TluRecipes *recipes;
    TluShelf *shelf;
    TluMethod method;
    uint64_t moments; // of work in a unit
    TluResults *results;
    uint32_t *audited; // for each recipe, 1 more than the table last audited against it
    GArray *batches;   // the next to be dealt last
} Checker;

static int compare_work(const void *left, const void *right) {
    const Batch *a = left, *b = right;
    return (a->work > b->work) - (a->work < b->work);
}

static void clear_batch(void *batch) {
    g_clear_pointer(&((Batch *)batch)->slices, g_array_unref);
}

// Largest first.
static GArray *list_sites(const TluPlan *plan, TluMethod method, uint64_t moments) {
    GArray *batches = g_array_new(false, false, sizeof(Batch));
    g_array_set_clear_func(batches, clear_batch);
    for (uint32_t i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        uint64_t points = moments * tlu_points_a_moment(site, method);
        Batch batch = {i, .points = method == TLU_PROVE ? UINT64_MAX : points,
                       .work = (double)tlu_site_points(site) / (double)points};
        g_array_append_val(batches, batch);
    }
    g_array_sort(batches, compare_work);
    return batches;
}

// Completes the item, which still has the table of the one before, and adds it to the unit.
static bool put_item(Checker *self, uint32_t number, TluCheckItem *item, GByteArray *unit,
                     GError **error) {
    const TluSite *site = tlu_plan_site(self->plan, number);
    uint32_t cell = item->slice.cell, table = site->cells[cell].table;
    uint32_t *audited = &self->audited[tlu_site_recipes(self->recipes, number)[cell]];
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

static bool fill_unit(Checker *self, Batch *batch, uint64_t entries, GByteArray *unit,
                      GError **error) {
    uint64_t points = batch->points;
    guint last = MIN(batch->slices->len, batch->dealt + UNIT_SLICES);
    TluCheckItem item = {.table = UINT32_MAX};
    while (points && entries && batch->dealt < last && unit->len < UNIT_BYTES) {
        TluSlice *slice = &g_array_index(batch->slices, TluSlice, batch->dealt);
        bool is_split = tlu_slice_split(slice, points, &item.slice);
        if (!put_item(self, batch->site, &item, unit, error))
            return false;
        if (item.brings_table || item.audits)
            entries -= MIN(entries, tlu_plan_table(self->plan, item.table)->entries);
        points -= is_split ? points : MIN(points, tlu_slice_points(&item.slice));
        batch->dealt += !is_split;
    }
    return true;
}

static bool next(TluDealer *dealer, GByteArray **unit, GError **error) {
    Checker *self = (Checker *)dealer;
    if (self->batches->len == 0)
        return true;
    Batch *batch = &g_array_index(self->batches, Batch, self->batches->len - 1);
    const TluSite *site = tlu_plan_site(self->plan, batch->site);
    if (!batch->slices)
        batch->slices = tlu_site_slices(site, tlu_site_recipes(self->recipes, batch->site));
    TluUnitHead head = {TLU_UNIT_CHECK, batch->site, self->method, tlu_samples_a_table(site),
                        .allowance = self->moments * tlu_points_a_moment(site, self->method)};
    g_autoptr(GByteArray) made = tlu_unit_new(head, site);
    // An entry costs more than a point, being unpacked, built again and compared.
    if (!fill_unit(self, batch, head.allowance / 16 + 1, made, error))
        return false;
    if (batch->dealt == batch->slices->len)
        g_array_set_size(self->batches, self->batches->len - 1);
    *unit = g_steal_pointer(&made);
    return true;
}

// Units of half what that one managed are likely to finish. But what follows may be far easier, so
// they are never so small as to be many.
static void deal_again(Checker *self, uint32_t site, const TluSlice *left, uint32_t count,
                       uint64_t swept) {
    Batch batch = {site, .slices = g_array_new(false, false, sizeof(TluSlice))};
    g_array_append_vals(batch.slices, left, count);
    for (uint32_t i = 0; i < count; i++)
        batch.points += tlu_slice_points(&left[i]);
    batch.points = MAX(swept / 2, batch.points / FAN_OUT) + 1;
    g_array_append_val(self->batches, batch);
}

static bool take(TluDealer *dealer, uint32_t site, TluReader *reply, G_GNUC_UNUSED GError **error) {
    Checker *self = (Checker *)dealer;
    TluChecked checked = *tlu_wire_get(reply, TluChecked, 1);
    checked.tally.histogram = (uint64_t *)tlu_wire_get(reply, uint64_t, checked.tally.bins);
    tlu_tally_merge(tlu_results_tally(self->results, site), &checked.tally);
    dealer->done += checked.tally.points;
    if (checked.slices_left)
        deal_again(self, site, tlu_wire_get(reply, TluSlice, checked.slices_left),
                   checked.slices_left, checked.swept);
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
    uint64_t moments = (uint64_t)tlu_ranks_census(ranks).threads / THREADS_A_MOMENT + 1;
    g_autoptr(GArray) batches = list_sites(plan, method, moments);
    Checker self = {{next, take, "verifying", "points", 0, tlu_plan_points(plan)},
                    plan,
                    recipes,
                    shelf,
                    method,
                    moments,
                    results,
                    audited,
                    batches};
    if (!tlu_ranks_deal(ranks, &self.dealer, progress, error))
        return NULL;
    results->digest = tlu_plan_digest(plan);
    return g_steal_pointer(&results);
}
