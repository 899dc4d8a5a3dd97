// A rank's OpenMP threads, each running one whole unit after another. They leave the rank's main
// thread free to keep messages moving, and never call MPI themselves.
#pragma once

#include "src/kernel/kernel.h"

typedef struct TluThreadPool TluThreadPool;

// As OMP_NUM_THREADS and the rank's binding allow.
int tlu_thread_pool_size(void);

TluThreadPool *tlu_thread_pool_new(const TluKernel *kernel);

// Waits for the units given so far. Accepts NULL.
void tlu_thread_pool_free(TluThreadPool *pool);

// Takes the unit over.
void tlu_thread_pool_give(TluThreadPool *pool, GByteArray *unit);

// A reply, or NULL if none comes within the time.
GByteArray *tlu_thread_pool_collect(TluThreadPool *pool, guint64 microseconds);
