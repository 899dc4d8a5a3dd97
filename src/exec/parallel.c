#include "src/exec/parallel.h"

#include <omp.h>

#include "src/base/memory.h"

int tlu_parallel_threads(void) {
    return omp_get_max_threads();
}

static bool run_in_order(int64_t count, TluStep step, void *data, GError **error) {
    for (int64_t number = 0; number < count; number++)
        if (!step(data, number, error))
            return false;
    return true;
}

bool tlu_parallel_for(int64_t count, TluStep step, void *data, GError **error) {
    if (omp_get_max_threads() == 1)
        return run_in_order(count, step, data, error);
    _Atomic int64_t failed = count;
#pragma omp parallel if (count > 1) default(none) shared(count, step, data, error, failed)
    {
        omp_set_num_threads(1); // oneDNN reads this too
#pragma omp for schedule(dynamic)
        for (int64_t number = 0; number < count; number++) {
            g_autoptr(GError) own = NULL;
            if (number > failed || step(data, number, &own))
                continue;
#pragma omp critical
            if (number < failed) {
                failed = number;
                g_clear_error(error);
                g_propagate_error(error, g_steal_pointer(&own));
            }
        }
    }
    return failed == count;
}

void *tlu_scratch_new(int64_t count, size_t size, GError **error) {
    void *memory = count < 0 ? NULL : g_try_malloc_n(MAX((size_t)count, 1), size);
    if (!memory)
        tlu_error_set(error, TLU_SYSTEM, TLU_OUT_OF_MEMORY);
    return memory;
}
