#include "src/task/thread_pool.h"

#include <mpfr.h>
#include <omp.h>

typedef struct {
    TluWorkers workers;
    GAsyncQueue *tasks, *replies;
    GThread *host; // the first thread of the OpenMP team
    int running;   // tasks whose replies have not been received
} Pool;

// The pool's own address in the queue tells a thread to stop. Each passes it on to the next.
static void *work(void *data) {
    Pool *pool = data;
#pragma omp parallel default(none) shared(pool)
    {
        for (void *task; (task = g_async_queue_pop(pool->tasks)) != pool; g_byte_array_unref(task))
            g_async_queue_push(pool->replies, tlu_task_run(task, pool->workers.kinds,
                                                           pool->workers.census.kernel));
        g_async_queue_push(pool->tasks, pool);
        mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    }
    return NULL;
}

static bool has_room(TluWorkers *workers) {
    return ((Pool *)workers)->running < TLU_TASKS_A_THREAD * workers->census.threads;
}

static void send_task(TluWorkers *workers, GByteArray *task) {
    ((Pool *)workers)->running++;
    g_async_queue_push(((Pool *)workers)->tasks, task);
}

static GByteArray *receive_reply(TluWorkers *workers, guint64 microseconds) {
    GByteArray *reply = g_async_queue_timeout_pop(((Pool *)workers)->replies, microseconds);
    ((Pool *)workers)->running -= reply != NULL;
    return reply;
}

TluThreadPool *tlu_thread_pool_new(const TluTaskKind *kinds, GError **error) {
    TluCensus census = {1, omp_get_max_threads(),
                        .kernel = tlu_kernel_select(g_getenv("TLUFORGE_ISA"), error)};
    if (!census.kernel)
        return NULL;
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){{has_room, send_task, receive_reply, kinds, .census = census},
                   g_async_queue_new(),
                   .replies = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref)};
    g_autoptr(GError) failure = NULL;
    pool->host = g_thread_try_new("pool", work, pool, &failure);
    if (pool->host)
        return &pool->workers;
    tlu_thread_pool_free(&pool->workers);
    return tlu_error_set(error, TLU_SYSTEM, "cannot start the worker threads: %s",
                         failure->message);
}

void tlu_thread_pool_free(TluThreadPool *pool) {
    Pool *self = (Pool *)pool;
    if (!self)
        return;
    g_async_queue_push(self->tasks, self);
    g_clear_pointer(&self->host, g_thread_join);
    g_async_queue_unref(self->tasks);
    g_async_queue_unref(self->replies);
    g_free(self);
}
