// A worker builds a table and checks it in one unit, so tables reach the leader at the pace of the
// whole run, and never in a burst that it would have to take in alone.
//
// How long `prove` takes over a slice cannot be told beforehand, so a unit stops when its allowance
// is spent and hands back the rest. That is dealt again in several units, and so a hard site soon
// spreads over all the ranks, while an easy one of any size takes a single unit.
#include "mpi/job.h"

#include "mpi/stock.h"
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
    TluJob job;
    uint64_t moments; // of work in a unit
    TluResults *results;
    TluStock *stock;   // if tables are being built
    uint32_t *audited; // for each recipe, 1 more than the table last audited against it
    GArray *batches;   // the next to be dealt last
} Dealing;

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

// What tells one table of a site from another.
static uint32_t table_of(const Dealing *self, uint32_t site, uint32_t cell) {
    return self->stock ? tlu_site_recipes(self->job.recipes, site)[cell]
                       : tlu_plan_site(self->job.plan, site)->cells[cell].table;
}

// Adds an item for the slice. `held` names the table that the worker will have in hand.
static bool put_item(Dealing *self, uint32_t number, const TluSlice *slice, uint32_t *held,
                     GByteArray *unit, GError **error) {
    const TluSite *site = tlu_plan_site(self->job.plan, number);
    uint32_t recipe = tlu_site_recipes(self->job.recipes, number)[slice->cell];
    uint32_t table = table_of(self, number, slice->cell);
    TluItem item = {*slice, self->stock ? TLU_TABLE_TO_BUILD : TLU_TABLE_BROUGHT,
                    .audits = self->audited[recipe] != table + 1};
    item.origin = !tlu_site_is_lookup(site) ? TLU_TABLE_NONE
                  : table == *held          ? TLU_TABLE_AS_BEFORE
                                            : item.origin;
    self->audited[recipe] = table + 1;
    *held = table;
    tlu_wire_put(unit, &item, sizeof item);
    tlu_wire_put(unit, tlu_site_params(site, slice->cell), site->program.params * sizeof(double));
    if (site->rebases)
        tlu_wire_put(unit, &site->rebases[slice->cell], sizeof(TluRebase));
    if (item.origin != TLU_TABLE_BROUGHT)
        return true;
    TluPacked packed;
    if (!self->job.shelf->fetch(self->job.shelf, tlu_plan_table(self->job.plan, table), &packed,
                                error))
        return false;
    tlu_unit_put_table(unit, &packed);
    return true;
}

static bool fill_unit(Dealing *self, Batch *batch, uint64_t tables, GByteArray *unit,
                      GError **error) {
    uint64_t points = batch->points;
    uint64_t last = MIN(batch->slices->len, batch->dealt + self->moments * UNIT_SLICES);
    uint32_t held = UINT32_MAX;
    while (points && batch->dealt < last && unit->len < UNIT_BYTES) {
        TluSlice *rest = &g_array_index(batch->slices, TluSlice, batch->dealt), front;
        if (table_of(self, batch->site, rest->cell) != held && tables-- == 0)
            break;
        bool is_split = tlu_slice_split(rest, points, &front);
        if (!put_item(self, batch->site, &front, &held, unit, error))
            return false;
        points -= is_split ? points : MIN(points, tlu_slice_points(&front));
        batch->dealt += !is_split;
    }
    return true;
}

static bool next(TluDealer *dealer, GByteArray **unit, GError **error) {
    Dealing *self = (Dealing *)dealer;
    if (self->batches->len == 0)
        return true;
    Batch *batch = &g_array_index(self->batches, Batch, self->batches->len - 1);
    const TluSite *site = tlu_plan_site(self->job.plan, batch->site);
    if (!batch->slices)
        batch->slices = tlu_site_slices(site, tlu_site_recipes(self->job.recipes, batch->site));
    TluUnitHead head = {batch->site, self->job.method, tlu_samples_a_table(site),
                        .allowance = self->moments * tlu_points_a_moment(site, self->job.method)};
    g_autoptr(GByteArray) made = tlu_unit_new(head, site);
    // An entry costs more than a point: it is also hashed, compressed and expanded again.
    if (!fill_unit(self, batch, head.allowance / 16 / MAX(tlu_site_entries(site), 1) + 1, made,
                   error))
        return false;
    if (batch->dealt == batch->slices->len)
        g_array_set_size(self->batches, self->batches->len - 1);
    *unit = g_steal_pointer(&made);
    return true;
}

// Units of half what that one managed are likely to finish. But what follows may be far easier, so
// they are never so small as to be many.
static void deal_again(Dealing *self, uint32_t site, const TluSlice *left, uint32_t count,
                       uint64_t swept) {
    Batch batch = {site, .slices = g_array_new(false, false, sizeof(TluSlice))};
    g_array_append_vals(batch.slices, left, count);
    for (uint32_t i = 0; i < count; i++)
        batch.points += tlu_slice_points(&left[i]);
    batch.points = MAX(swept / 2, batch.points / FAN_OUT) + 1;
    g_array_append_val(self->batches, batch);
}

static bool take_audit(Dealing *self, uint32_t site, TluReader *reply, GError **error) {
    const TluAudit *audit = tlu_wire_get(reply, TluAudit, 1);
    const TluWrongEntry *wrong = tlu_wire_get(reply, TluWrongEntry, audit->wrong_entries);
    if (self->stock) {
        TluPacked packed = tlu_unit_get_table(reply);
        return tlu_stock_add(self->stock, tlu_site_recipes(self->job.recipes, site)[audit->cell],
                             &audit->hash, &packed, wrong, audit->wrong_entries, error);
    }
    uint32_t table = tlu_plan_site(self->job.plan, site)->cells[audit->cell].table;
    tlu_plan_table(self->job.plan, table)->hash = audit->hash;
    if (audit->wrong_entries)
        tlu_results_add_wrong(self->results, table, (TluPlace){site, audit->cell}, wrong,
                              audit->wrong_entries);
    return true;
}

static bool take(TluDealer *dealer, uint32_t site, TluReader *reply, GError **error) {
    Dealing *self = (Dealing *)dealer;
    TluChecked checked = *tlu_wire_get(reply, TluChecked, 1);
    checked.tally.histogram = (uint64_t *)tlu_wire_get(reply, uint64_t, checked.tally.bins);
    tlu_tally_merge(tlu_results_tally(self->results, site), &checked.tally);
    dealer->done += checked.tally.points;
    if (checked.slices_left)
        deal_again(self, site, tlu_wire_get(reply, TluSlice, checked.slices_left),
                   checked.slices_left, checked.swept);
    while (tlu_wire_has_more(reply))
        if (!take_audit(self, site, reply, error))
            return false;
    return true;
}

TluResults *tlu_job_run(const TluJob *job, TluRanks *ranks, TluProgress *progress, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluResults) results = tlu_results_new(job->plan->sites->len);
    uint64_t moments = (uint64_t)tlu_ranks_census(ranks).threads / THREADS_A_MOMENT + 1;
    g_autoptr(GArray) batches = list_sites(job->plan, job->method, moments);
    Dealing self = {
        .dealer = {next, take,
                   job->spool   ? "compiling"
                   : job->shelf ? "verifying"
                                : "checking",
                   0, tlu_plan_points(job->plan)},
        .job = *job,
        .moments = moments,
        .results = results,
        .stock = job->spool ? tlu_stock_new(arena, job->recipes, job->spool) : NULL,
        .audited = tlu_new(arena, uint32_t, job->recipes->firsts->len),
        .batches = batches,
    };
    if (!tlu_ranks_deal(ranks, &self.dealer, progress, error))
        return NULL;
    if (self.stock)
        tlu_stock_finish(self.stock, job->plan, results);
    results->digest = tlu_plan_digest(job->plan);
    return g_steal_pointer(&results);
}
