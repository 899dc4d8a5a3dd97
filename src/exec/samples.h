// Runs the net on arrays as a user has them: in NumPy's types, and with any number of samples.
#pragma once

#include "src/exec/batches.h"
#include "src/exec/breach.h"
#include "src/exec/executor.h"
#include "src/task/workers.h"

typedef struct {
    int64_t samples;   // how many times the net was run
    GPtrArray *arrays; // a TluTensor for each wanted node
    GArray *breaches;  // TluBreach, in the order of the nodes
} TluOutcome;

// The type of the array for a node. It is a wider one where NumPy lacks the node's own.
TluType tlu_array_type(const TluNetNode *node);

// Takes an array for each of the net's inputs, and fails unless it has the right type and shape.
const TluBatches *tlu_samples_split(TluArena *arena, const TluExecutor *executor,
                                    const TluTensor *const *arrays, GError **error);

// Does that, and runs each piece. The outcome belongs to `arena`, and is the same on any number of
// threads. `progress` may be NULL.
bool tlu_samples_run(TluArena *arena, const TluExecutor *executor, const TluTensor *const *arrays,
                     TluProgress *progress, TluOutcome *outcome, GError **error);
