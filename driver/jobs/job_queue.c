#include "driver/jobs/job_queue.h"

#include <mpfr.h>

enum { MAX_OPEN = 4, WAIT_MICROSECONDS = 20000 };

// A job. It is with either the background thread or the scheduling thread, and never with both.
typedef struct {
    uint32_t number;
    TluArena *arena; // NULL until it is opened, and after it is closed
    TluJob job;
    TluScheduler *scheduler;
    uint64_t running; // tasks that have no reply yet
    GError *failure;  // of the job; once that is closed, of closing it
} Entry;

typedef struct {
    TluScheduler scheduler;
    TluJobQueue *jobs;
    int threads;
    GThreadPool *background;
    GAsyncQueue *returned; // entries that the background thread has opened or closed
    GPtrArray *active;     // oldest first
    uint32_t started;
    gint is_ending;
} QueueScheduler;

static void free_entry(void *data) {
    Entry *entry = data;
    tlu_arena_free(entry->arena);
    g_clear_error(&entry->failure);
    g_free(entry);
}

static void open_entry(const QueueScheduler *self, Entry *entry) {
    entry->arena = tlu_arena_new();
    if (self->jobs->open(self->jobs, entry->number, entry->arena, &entry->job, &entry->failure))
        entry->scheduler =
            tlu_job_scheduler(entry->arena, &entry->job, self->threads, &entry->failure);
}

static void close_entry(const QueueScheduler *self, Entry *entry) {
    g_autoptr(GError) failure = g_steal_pointer(&entry->failure);
    g_autoptr(TluResults) results = failure ? NULL : tlu_job_results(entry->scheduler, &failure);
    self->jobs->close(self->jobs, entry->number, &entry->job, results, failure, &entry->failure);
    g_clear_pointer(&entry->arena, tlu_arena_free);
}

static void open_or_close(void *data, void *scheduler) {
    QueueScheduler *self = scheduler;
    Entry *entry = data;
    if (entry->arena)
        close_entry(self, entry);
    else if (!g_atomic_int_get(&self->is_ending))
        open_entry(self, entry);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    g_async_queue_push(self->returned, entry);
}

static void open_more(QueueScheduler *self) {
    while (self->started < self->scheduler.total && self->started < self->scheduler.done + MAX_OPEN)
        g_thread_pool_push(self->background,
                           g_memdup2(&(Entry){.number = self->started++}, sizeof(Entry)), NULL);
}

static bool collect(QueueScheduler *self, guint64 wait, GError **error) {
    for (Entry *entry; (entry = g_async_queue_timeout_pop(self->returned, wait)); wait = 0) {
        if (entry->arena) {
            g_ptr_array_add(self->active, entry);
            continue;
        }
        GError *failure = g_steal_pointer(&entry->failure);
        free_entry(entry);
        self->scheduler.done++;
        if (!tlu_propagate(error, failure))
            return false;
    }
    return true;
}

static bool next(TluScheduler *scheduler, GByteArray **task, GError **error) {
    QueueScheduler *self = (QueueScheduler *)scheduler;
    bool is_idle = !self->active->len && scheduler->done < self->started;
    if (!collect(self, is_idle ? WAIT_MICROSECONDS : 0, error))
        return false;
    for (guint i = 0; i < self->active->len && !*task;) {
        Entry *entry = self->active->pdata[i];
        if (!entry->failure)
            entry->scheduler->next(entry->scheduler, task, &entry->failure);
        if (*task)
            tlu_task_head(*task)->owner = entry->number;
        entry->running += *task != NULL;
        if (entry->running)
            i++;
        else
            g_thread_pool_push(self->background, g_ptr_array_steal_index(self->active, i), NULL);
    }
    open_more(self);
    scheduler->expects_more = scheduler->done < scheduler->total;
    return true;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, G_GNUC_UNUSED GError **error) {
    Entry **entry = (Entry **)((QueueScheduler *)scheduler)->active->pdata;
    while ((*entry)->number != tlu_task_head(reply)->owner)
        entry++;
    (*entry)->running--;
    if (!(*entry)->failure)
        (*entry)->scheduler->take((*entry)->scheduler, reply, &(*entry)->failure);
    return true;
}

bool tlu_job_queue_run(TluJobQueue *jobs, TluWorkers *workers, GError **error) {
    g_autoptr(GAsyncQueue) returned = g_async_queue_new_full(free_entry);
    g_autoptr(GPtrArray) active = g_ptr_array_new_with_free_func(free_entry);
    QueueScheduler self = {{next, take, .total = jobs->count},
                           jobs,
                           workers->census.threads,
                           .returned = returned,
                           .active = active};
    self.background = g_thread_pool_new(open_or_close, &self, 1, true, error);
    if (!self.background)
        return false;
    bool is_done = tlu_workers_run(workers, &self.scheduler, NULL, error);
    g_atomic_int_set(&self.is_ending, true);
    g_thread_pool_free(self.background, false, true);
    return is_done;
}
