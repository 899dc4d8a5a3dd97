// Loops whose steps are shared among the threads of this process.
#pragma once

#include "src/base/arena.h"

typedef bool (*TluStep)(void *data, int64_t number, GError **error);

// Runs the steps from 0 to before `count`. A failure is that of the lowest step that fails, however
// many threads there are. All that a step calls, another such loop included, stays on its thread.
bool tlu_parallel_for(int64_t count, TluStep step, void *data, GError **error);

// How many threads such a loop would have now.
int tlu_parallel_threads(void);

// Memory that is not cleared, for the caller to free. It fails softly.
void *tlu_scratch_new(int64_t count, size_t size, GError **error);
