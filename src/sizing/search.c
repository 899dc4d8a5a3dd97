// The error does not always fall as bits are added, so every width is tried, from the narrowest.
// One wrong point refutes a width, and the cell that refuted the previous width usually has such a
// point. That cell is tried first, so nearly all the time goes on proving the width that is chosen.
#include "src/sizing/search.h"

#include "src/tables/digest.h"

enum {
    FEW_SLICES = 32, // below this, the calling thread starts on them itself
    TASK_SLICES = 256,
};

typedef struct {
    TluScheduler scheduler;
    const TluSite *site;
    uint64_t max_error;
    TluWorkers *workers;
    uint32_t suspect; // the cell that last refuted a width
    bool is_refuted;
    GArray *slices;          // that are still to be sent, from the end
    const uint32_t *recipes; // of each cell, or NULL if the slices are all of one cell
} Search;

static GByteArray *make_task(Search *self, guint count) {
    const TluSite *site = self->site;
    GByteArray *task = tlu_task_new(TLU_TRIAL_TASK);
    tlu_wire_put(task, &(TluTrialHead){tlu_site_info(site), site->program, self->max_error},
                 sizeof(TluTrialHead));
    tlu_wire_put(task, site->program.code, site->program.length * sizeof(TluInstruction));
    for (guint i = self->slices->len - count; i < self->slices->len; i++) {
        TluSlice slice = g_array_index(self->slices, TluSlice, i);
        TluTrialItem item = {slice, site->cells[slice.cell],
                             self->recipes ? self->recipes[slice.cell] : 0};
        tlu_wire_put(task, &item, sizeof item);
        tlu_wire_put(task, tlu_site_params(site, slice.cell),
                     site->program.params * sizeof(double));
    }
    g_array_set_size(self->slices, self->slices->len - count);
    return task;
}

// Tasks shrink toward the end, so that the threads finish together.
static bool next(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Search *self = (Search *)scheduler;
    guint share = self->slices->len / (guint)self->workers->census.threads;
    if (self->slices->len && !self->is_refuted)
        *task = make_task(self, CLAMP(share, 1, TASK_SLICES));
    return true;
}

// A slice that a task could not finish is halved, so a hard one soon spreads over all the workers.
static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    Search *self = (Search *)scheduler;
    TluReader output;
    if (!tlu_reply_open(reply, &output, error))
        return false;
    while (tlu_wire_has_more(&output)) {
        TluTrialOutcome outcome = *tlu_wire_get(&output, TluTrialOutcome, 1);
        TluSlice front;
        if (outcome.refutes) {
            self->is_refuted = true;
            self->suspect = outcome.slice.cell;
            break;
        }
        if (outcome.was_started &&
            tlu_slice_split(&outcome.slice, tlu_slice_points(&outcome.slice) / 2, &front))
            g_array_append_val(self->slices, front);
        g_array_append_val(self->slices, outcome.slice);
    }
    return true;
}

// Most trials of a few slices end sooner than a message would reach another thread.
static bool try_slices(Search *self, GArray *slices, const uint32_t *recipes, GError **error) {
    self->slices = slices;
    self->recipes = recipes;
    if (slices->len < FEW_SLICES) {
        g_autoptr(GByteArray) task = make_task(self, slices->len);
        g_autoptr(GByteArray) reply =
            tlu_task_run(task, self->workers->kinds, self->workers->census.kernel);
        if (!take(&self->scheduler, reply, error))
            return false;
    }
    return self->is_refuted || tlu_workers_run(self->workers, &self->scheduler, NULL, error);
}

static bool try_width(Search *self, GError **error) {
    const TluSite *site = self->site;
    TluSlice first = tlu_cell_slice(site, self->suspect);
    g_autoptr(GArray) suspect = g_array_new(false, false, sizeof(TluSlice));
    if (!try_slices(self, g_array_append_val(suspect, first), NULL, error))
        return false;
    if (self->is_refuted || site->cell_count == 1)
        return true;
    g_auto(TluRecipes) recipes = tlu_recipes_of(site, 1);
    g_autoptr(GArray) all = tlu_site_slices(site, tlu_site_recipes(&recipes, 0));
    return try_slices(self, all, tlu_site_recipes(&recipes, 0), error);
}

bool tlu_site_search_bits(TluSite *site, TluRange widths, int64_t max_error, TluWorkers *workers,
                          bool *is_met, GError **error) {
    // Its `done` stays below its total, so that any signal interrupts it.
    Search self = {{next, take, .total = 1}, site, (uint64_t)max_error, .workers = workers};
    *is_met = false;
    for (int64_t bits = widths.lo; bits <= widths.hi && !*is_met; bits++) {
        site->options.keep_bits = (int)bits;
        tlu_site_set_rules(site);
        self.is_refuted = false;
        if (tlu_site_rounds(site) && max_error >= 0 && !try_width(&self, error))
            return false;
        *is_met = !self.is_refuted;
    }
    return true;
}
