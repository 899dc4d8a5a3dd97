#include "src/task/thread_pool.h"

#include <mpfr.h>
#include <omp.h>

#include "verify/unit.h"

struct TluThreadPool {
    const TluKernel *kernel;
    GAsyncQueue *units, *replies;
    GThread *host;
};

int tlu_thread_pool_size(void) {
    return omp_get_max_threads();
}

// The pool itself, in the queue, is the sign to stop. Each thread passes it on to the next.
static void *work(void *data) {
    TluThreadPool *pool = data;
#pragma omp parallel default(none) shared(pool)
    {
        for (void *unit; (unit = g_async_queue_pop(pool->units)) != pool; g_byte_array_unref(unit))
            g_async_queue_push(pool->replies, tlu_unit_run(unit, pool->kernel));
        g_async_queue_push(pool->units, pool);
        mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    }
    return NULL;
}

TluThreadPool *tlu_thread_pool_new(const TluKernel *kernel) {
    TluThreadPool *pool = g_new(TluThreadPool, 1);
    pool->kernel = kernel;
    pool->units = g_async_queue_new();
    pool->replies = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    pool->host = g_thread_new("pool", work, pool);
    return pool;
}

void tlu_thread_pool_free(TluThreadPool *pool) {
    if (!pool)
        return;
    g_async_queue_push(pool->units, pool);
    g_thread_join(pool->host);
    g_async_queue_unref(pool->units);
    g_async_queue_unref(pool->replies);
    g_free(pool);
}

void tlu_thread_pool_give(TluThreadPool *pool, GByteArray *unit) {
    g_async_queue_push(pool->units, unit);
}

GByteArray *tlu_thread_pool_collect(TluThreadPool *pool, guint64 microseconds) {
    return g_async_queue_timeout_pop(pool->replies, microseconds);
}
