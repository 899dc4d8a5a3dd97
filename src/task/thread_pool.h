// Workers that are this process's OpenMP threads, as many as OMP_NUM_THREADS and its binding allow.
// Each runs one whole task after another, which leaves the calling thread free to schedule.
#pragma once

#include "src/task/workers.h"

typedef TluWorkers TluThreadPool;

// Fails if this processor cannot run the kernel that TLUFORGE_ISA names, or if no thread can start.
TluThreadPool *tlu_thread_pool_new(const TluTaskKind *kinds, GError **error);

// Waits for the tasks sent so far. Accepts NULL.
void tlu_thread_pool_free(TluThreadPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluThreadPool, tlu_thread_pool_free)
