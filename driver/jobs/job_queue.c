#include "driver/jobs/job_queue.h"

#include <mpfr.h>

enum { MAX_OPEN = 4, WAIT_MICROSECONDS = 20000 };

// It is with the clerk, or else with the leader's main thread, and never with both.
typedef struct {
    uint32_t number;
    TluArena *arena; // NULL until it is opened, and after it is closed
    TluJob job;
    TluScheduler *scheduler;
    uint64_t in_hand; // units
    GError *failure;  // of the job, or once it is closed of that
} Entry;

typedef struct {
    TluScheduler scheduler;
    TluJobQueue *jobs;
    int threads;
    GThreadPool *clerk;
    GAsyncQueue *returned; // from the clerk
    GPtrArray *active;     // oldest first
    uint32_t started;
    gint is_ending;
} Line;

static void free_entry(void *data) {
    Entry *entry = data;
    tlu_arena_free(entry->arena);
    g_clear_error(&entry->failure);
    g_free(entry);
}

static void open_entry(const Line *self, Entry *entry) {
    entry->arena = tlu_arena_new();
    if (self->jobs->open(self->jobs, entry->number, entry->arena, &entry->job, &entry->failure))
        entry->scheduler =
            tlu_job_scheduler(entry->arena, &entry->job, self->threads, &entry->failure);
}

static void close_entry(const Line *self, Entry *entry) {
    g_autoptr(GError) failure = g_steal_pointer(&entry->failure);
    g_autoptr(TluResults) results = failure ? NULL : tlu_job_results(entry->scheduler, &failure);
    self->jobs->close(self->jobs, entry->number, &entry->job, results, failure, &entry->failure);
    g_clear_pointer(&entry->arena, tlu_arena_free);
}

static void do_errand(void *errand, void *line) {
    Line *self = line;
    Entry *entry = errand;
    if (entry->arena)
        close_entry(self, entry);
    else if (!g_atomic_int_get(&self->is_ending))
        open_entry(self, entry);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    g_async_queue_push(self->returned, entry);
}

static void fill_up(Line *self) {
    while (self->started < self->scheduler.total && self->started < self->scheduler.done + MAX_OPEN)
        g_thread_pool_push(self->clerk,
                           g_memdup2(&(Entry){.number = self->started++}, sizeof(Entry)), NULL);
}

static bool collect(Line *self, guint64 patience, GError **error) {
    for (Entry *entry; (entry = g_async_queue_timeout_pop(self->returned, patience));
         patience = 0) {
        if (entry->arena) {
            g_ptr_array_add(self->active, entry);
            continue;
        }
        GError *failure = g_steal_pointer(&entry->failure);
        free_entry(entry);
        self->scheduler.done++;
        if (failure) {
            g_propagate_error(error, failure);
            return false;
        }
    }
    return true;
}

static bool next(TluScheduler *scheduler, GByteArray **unit, GError **error) {
    Line *self = (Line *)scheduler;
    bool is_idle = !self->active->len && scheduler->done < self->started;
    if (!collect(self, is_idle ? WAIT_MICROSECONDS : 0, error))
        return false;
    for (guint i = 0; i < self->active->len && !*unit;) {
        Entry *entry = self->active->pdata[i];
        if (!entry->failure)
            entry->scheduler->next(entry->scheduler, unit, &entry->failure);
        if (*unit)
            tlu_task_head(*unit)->owner = entry->number;
        entry->in_hand += *unit != NULL;
        if (entry->in_hand)
            i++;
        else
            g_thread_pool_push(self->clerk, g_ptr_array_steal_index(self->active, i), NULL);
    }
    fill_up(self);
    scheduler->expects_more = scheduler->done < scheduler->total;
    return true;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, G_GNUC_UNUSED GError **error) {
    Entry **entry = (Entry **)((Line *)scheduler)->active->pdata;
    while ((*entry)->number != tlu_task_head(reply)->owner)
        entry++;
    (*entry)->in_hand--;
    if (!(*entry)->failure)
        (*entry)->scheduler->take((*entry)->scheduler, reply, &(*entry)->failure);
    return true;
}

bool tlu_job_queue_run(TluJobQueue *jobs, TluWorkers *workers, GError **error) {
    g_autoptr(GAsyncQueue) returned = g_async_queue_new_full(free_entry);
    g_autoptr(GPtrArray) active = g_ptr_array_new_with_free_func(free_entry);
    Line self = {{next, take, .total = jobs->count},
                 jobs,
                 workers->census.threads,
                 .returned = returned,
                 .active = active};
    self.clerk = g_thread_pool_new(do_errand, &self, 1, true, error);
    if (!self.clerk)
        return false;
    bool is_done = tlu_workers_run(workers, &self.scheduler, NULL, error);
    g_atomic_int_set(&self.is_ending, true);
    g_thread_pool_free(self.clerk, false, true);
    return is_done;
}
