#include "mpi/thread_pool.h"

#include <mpfr.h>
#include <omp.h>

#include "mpi/unit.h"

struct TluCrew {
    const TluKernel *kernel;
    GAsyncQueue *units, *replies;
    GThread *host;
};

int tlu_crew_size(void) {
    return omp_get_max_threads();
}

// The crew itself, in the queue, is the sign to stop. Each thread passes it on to the next.
static void *work(void *data) {
    TluCrew *crew = data;
#pragma omp parallel default(none) shared(crew)
    {
        for (void *unit; (unit = g_async_queue_pop(crew->units)) != crew; g_byte_array_unref(unit))
            g_async_queue_push(crew->replies, tlu_unit_run(unit, crew->kernel));
        g_async_queue_push(crew->units, crew);
        mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    }
    return NULL;
}

TluCrew *tlu_crew_new(const TluKernel *kernel) {
    TluCrew *crew = g_new(TluCrew, 1);
    crew->kernel = kernel;
    crew->units = g_async_queue_new();
    crew->replies = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    crew->host = g_thread_new("crew", work, crew);
    return crew;
}

void tlu_crew_free(TluCrew *crew) {
    if (!crew)
        return;
    g_async_queue_push(crew->units, crew);
    g_thread_join(crew->host);
    g_async_queue_unref(crew->units);
    g_async_queue_unref(crew->replies);
    g_free(crew);
}

void tlu_crew_give(TluCrew *crew, GByteArray *unit) {
    g_async_queue_push(crew->units, unit);
}

GByteArray *tlu_crew_collect(TluCrew *crew, guint64 microseconds) {
    return g_async_queue_timeout_pop(crew->replies, microseconds);
}
