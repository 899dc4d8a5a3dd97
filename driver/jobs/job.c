// A worker builds a table and checks it in the same unit, so tables reach the leader at the pace of
// the whole run, and never in a burst that the leader would have to take in alone.
//
// Nothing tells beforehand how long `prove` will take over a slice, so a unit stops when its
// allowance is spent, and hands back the rest. That rest goes out again in several units. A hard
// site thus soon spreads over all the workers, while an easy one of any size takes a single unit.
#include "driver/jobs/job.h"

#include "verify/estimate.h"

enum {
    UNIT_BYTES = 1 << 22,
    UNIT_SLICES = 512,
    // Beyond this many threads units grow, so that the leader handles no more of them a second.
    THREADS_A_MOMENT = 128,
    FAN_OUT = 32, // the most units into which one unit's rest is cut
};

// Slices of one zone that are still to be sent.
typedef struct {
    TluZone zone;
    GArray *slices; // NULL until the site's turn comes
    guint sent;
    uint64_t points;     // for each unit
    double work;         // in units
    uint64_t table_cost; // of building one, in entries
} Batch;

typedef struct {
    TluScheduler scheduler;
    TluJob job;
    uint64_t moments; // of work in a unit; see tlu_points_a_moment
    TluJournal *journal;
    GArray *batches; // the last is sent first
} JobScheduler;

static int compare_work(const void *left, const void *right) {
    const Batch *a = left, *b = right;
    return (a->work > b->work) - (a->work < b->work);
}

static void clear_batch(void *batch) {
    g_clear_pointer(&((Batch *)batch)->slices, g_array_unref);
}

// A minimax table takes a scan of its whole cell, which each part of that cell would repeat.
static bool is_divisible(const TluSite *site) {
    return !tlu_site_is_minimax(site);
}

static void add_zone(JobScheduler *self, TluZone zone, uint64_t size) {
    const TluSite *site = tlu_plan_site(self->job.plan, zone.site);
    uint64_t points = self->moments * tlu_points_a_moment(site, self->job.method);
    uint64_t left = size - MIN(tlu_journal_done(self->journal, zone), size);
    bool stops_itself =
        tlu_site_has_forms(site) || (self->job.method == TLU_PROVE && is_divisible(site));
    Batch batch = {zone, .points = stops_itself ? UINT64_MAX : points,
                   .work = (double)left / (double)points};
    self->scheduler.total += left;
    g_array_append_vals(self->batches, &batch, left > 0);
}

// The largest zones go first, so that the workers finish together.
static void list_zones(JobScheduler *self) {
    g_array_set_clear_func(self->batches, clear_batch);
    for (uint32_t i = 0; i < self->job.plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(self->job.plan, i);
        add_zone(self, (TluZone){i, false}, tlu_site_points(site));
        if (tlu_site_checks_outside(site))
            add_zone(self, (TluZone){i, true}, tlu_site_outside(site));
    }
    g_array_sort(self->batches, compare_work);
}

// Adds an item for the slice. `held` names the table that the worker will have in hand.
static bool put_item(JobScheduler *self, uint32_t number, const TluSlice *slice, uint32_t *held,
                     GByteArray *unit, GError **error) {
    const TluSite *site = tlu_plan_site(self->job.plan, number);
    TluPlace place = {number, slice->cell};
    uint32_t table = tlu_journal_table(self->journal, place);
    // A table is quicker to build again than to send, but a form is not.
    const TluStored *stored =
        tlu_site_has_forms(site) || (self->job.store && tlu_site_is_lookup(site))
            ? tlu_journal_stored(self->journal, place)
            : NULL;
    TluItem item = {*slice, stored ? TLU_TABLE_BROUGHT : TLU_TABLE_TO_BUILD,
                    .audits = tlu_journal_claim_audit(self->journal, place)};
    item.origin = !tlu_site_is_stored(site) ? TLU_TABLE_NONE
                  : table == *held          ? TLU_TABLE_AS_BEFORE
                                            : item.origin;
    *held = table;
    tlu_unit_put_item(unit, &item, site);
    if (item.origin != TLU_TABLE_BROUGHT)
        return true;
    TluPacked packed;
    TluTableStore *store = self->job.store ? self->job.store : tlu_spool_store(self->job.spool);
    if (!store->fetch(store, stored, &packed, error))
        return false;
    tlu_unit_put_table(unit, &packed);
    return true;
}

static bool fill_unit(JobScheduler *self, Batch *batch, uint64_t tables, GByteArray *unit,
                      GError **error) {
    const TluSite *site = tlu_plan_site(self->job.plan, batch->zone.site);
    uint64_t points = batch->points;
    uint64_t last = MIN(batch->slices->len, batch->sent + self->moments * UNIT_SLICES);
    uint32_t held = UINT32_MAX;
    while (points && batch->sent < last && unit->len < UNIT_BYTES) {
        TluSlice *rest = &g_array_index(batch->slices, TluSlice, batch->sent), front;
        if (tlu_journal_table(self->journal, (TluPlace){batch->zone.site, rest->cell}) != held &&
            tables-- == 0)
            break;
        bool is_split = tlu_slice_split(rest, is_divisible(site) ? points : UINT64_MAX, &front);
        if (!put_item(self, batch->zone.site, &front, &held, unit, error))
            return false;
        points -= is_split ? points : MIN(points, tlu_slice_points(&front));
        batch->sent += !is_split;
    }
    return true;
}

static bool next(TluScheduler *scheduler, GByteArray **unit, GError **error) {
    JobScheduler *self = (JobScheduler *)scheduler;
    if (self->batches->len == 0)
        return true;
    Batch *batch = &g_array_index(self->batches, Batch, self->batches->len - 1);
    const TluSite *site = tlu_plan_site(self->job.plan, batch->zone.site);
    if (!batch->slices)
        batch->slices = tlu_journal_slices(self->journal, batch->zone);
    if (!batch->table_cost)
        batch->table_cost = tlu_table_cost(site);
    uint64_t allowance = self->moments * tlu_points_a_moment(site, self->job.method);
    g_autoptr(GByteArray) made = tlu_unit_new(site, batch->zone, self->job.method,
                                              is_divisible(site) ? allowance : UINT64_MAX);
    // An entry costs more than a point: it is also hashed, compressed and expanded again.
    if (!fill_unit(self, batch, allowance / 16 / batch->table_cost + 1, made, error))
        return false;
    if (batch->sent == batch->slices->len)
        g_array_set_size(self->batches, self->batches->len - 1);
    *unit = g_steal_pointer(&made);
    return true;
}

// Units that are half of what this one managed are likely to finish. But the rest may be far
// easier, so it is never cut into very many.
static void requeue(JobScheduler *self, const TluChecked *checked, const TluSlice *left) {
    Batch batch = {checked->zone, .slices = g_array_new(false, false, sizeof(TluSlice))};
    g_array_append_vals(batch.slices, left, checked->slices_left);
    for (uint32_t i = 0; i < checked->slices_left; i++)
        batch.points += tlu_slice_points(&left[i]);
    batch.points = MAX(checked->scanned / 2, batch.points / FAN_OUT) + 1;
    g_array_append_val(self->batches, batch);
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    JobScheduler *self = (JobScheduler *)scheduler;
    TluReader reader;
    if (!tlu_reply_open(reply, &reader, error))
        return false;
    const TluChecked *checked = tlu_wire_get(&reader, TluChecked, 1);
    scheduler->done += checked->tally.points;
    if (checked->slices_left)
        requeue(self, checked, tlu_wire_get(&reader, TluSlice, checked->slices_left));
    return tlu_journal_take(self->journal, checked, &reader, error);
}

TluScheduler *tlu_job_scheduler(TluArena *arena, const TluJob *job, int threads, GError **error) {
    JobScheduler *self = tlu_new(arena, JobScheduler, 1);
    *self = (JobScheduler){
        .scheduler = {next, take, .activity = job->activity},
        .job = *job,
        .moments = (uint64_t)threads / THREADS_A_MOMENT + 1,
        .journal = tlu_journal_new(arena, job, error),
        .batches = tlu_arena_array(arena, sizeof(Batch)),
    };
    if (!self->journal)
        return NULL;
    list_zones(self);
    return &self->scheduler;
}

TluResults *tlu_job_results(TluScheduler *scheduler, GError **error) {
    return tlu_journal_close(((JobScheduler *)scheduler)->journal, error);
}
