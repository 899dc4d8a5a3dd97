// All that a rank needs in order to search one net.
#pragma once

#include "src/bounds/bounds.h"
#include "verify/witness/goal.h"
#include "verify/witness/gradient.h"
#include "verify/witness/inputs.h"

typedef struct {
    TluExecution execution; // which wants all nodes
    const TluGoal *goals;
    uint32_t goal_count;
    uint64_t seed;
    double radius;      // how far a search may go from its start
    bool leaves_ranges; // the net assumes ranges of inner tensors, and a search may leave those
} TluProblem;

typedef struct {
    TluProblem problem;
    const TluNet *net;
    const TluExecutor *executor;
    const TluExecutor *untabled; // NULL unless a goal compares
    const TluBackward *backward;
    const TluInputSpace *spaces;
    TluNetBounds bounds;
} TluSearcher;

// It belongs to `arena`. Several threads may use it at once.
const TluSearcher *tlu_searcher_new(TluArena *arena, const TluProblem *problem, GError **error);

// The value of each needed node on these inputs, as far as the net could be run. `is_needed` may be
// NULL for all. The list is empty if the inputs break an assumption. Fails if they leave a proved
// domain, since that is a fault of tluforge or of the artifact.
const TluTensor **tlu_searcher_run(const TluSearcher *self, TluArena *arena, const bool *is_needed,
                                   const TluTensor *const *inputs, GError **error);

// The value of one node where each site computes its own function. It is NULL if that is undefined.
const TluTensor *tlu_searcher_run_untabled(const TluSearcher *self, TluArena *arena,
                                           const TluNetNode *node, const TluTensor *const *inputs);
