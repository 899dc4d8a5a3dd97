// Runs the net exactly, at the shapes that it was analysed at.
#pragma once

#include "src/forms/store.h"
#include "src/net/op.h"

typedef struct {
    const TluNet *net; // with its weights
    const TluPlan *plan;
    TluTableStore *store;
    const TluKernel *kernel;
    const GPtrArray *wanted; // nodes; NULL for all that can be run, even if others were skipped
    const bool *is_tabled;   // for each site; if not, it computes its function. NULL if all are.
    bool has_escapes;        // verification found a site that leaves its declared outputs
} TluExecution;

typedef struct TluExecutor TluExecutor;

// Fails, by the name of the node, if one was skipped. That needs no weights.
bool tlu_executor_check(const TluPlan *plan, GError **error);

// Prepares what the wanted nodes need, and every assumption that can be checked. Fails, by the name
// of a node, if only another runtime could compute them. The executor belongs to `arena`.
const TluExecutor *tlu_executor_new(TluArena *arena, const TluExecution *execution, GError **error);

const TluExecution *tlu_executor_execution(const TluExecutor *executor);

// Whether the executor computes that node.
bool tlu_executor_has(const TluExecutor *executor, const TluNetNode *node);

// Takes a tensor for each of the net's inputs, and gives one for each wanted node, which belongs to
// `arena`. For each node that finds a value outside a range or a domain, it appends a TluOutlier,
// and goes on as the `onnx` export would. Several threads may call this at once.
bool tlu_executor_run(const TluExecutor *executor, TluArena *arena, const TluTensor *const *inputs,
                      const TluTensor **results, GArray *outliers, GError **error);

// For an executor that wants all nodes. `values` has a place for each node, in which the caller has
// put the inputs, and perhaps others. This fills those that are needed and still empty, in order,
// and at a failure leaves the rest empty. If `is_needed` is NULL, all are.
bool tlu_executor_trace(const TluExecutor *executor, TluArena *arena, const bool *is_needed,
                        const TluTensor **values, GArray *outliers, GError **error);

// Computes one node from any operands, and ignores what is outside a range or a domain.
bool tlu_executor_apply(const TluExecutor *executor, const TluNetNode *node,
                        const TluTensor *const *operands, TluTensor *result, GError **error);
