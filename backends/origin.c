#include "backends/origin.h"

#include "io/onnx/model.h"
#include "src/lower/partition.h"
#include "src/task/thread_pool.h"
#include "verify/kinds.h"
#include "verify/verdict.h"

static void forget_analysis(TluOrigin *origin) {
    g_clear_pointer(&origin->wiring.ranges.arena, tlu_arena_free);
    g_clear_pointer(&origin->graph, tlu_graph_free);
}

TluPlan *tlu_origin_analyse(TluOrigin *origin, const TluSettings *settings, GError **error) {
    forget_analysis(origin);
    g_autoptr(TluThreadPool) pool = tlu_thread_pool_new(TLU_TASK_KINDS, error);
    origin->graph = pool ? tlu_onnx_graph(origin->onnx, settings, error) : NULL;
    return origin->graph ? tlu_partition(origin->graph, settings, (TluAutoBits){origin->plan, pool},
                                         &origin->wiring, error)
                         : NULL;
}

bool tlu_origin_open(TluOrigin *origin, const char *model, const TluPlan *plan, GError **error) {
    origin->plan = plan;
    origin->onnx = tlu_onnx_open(model, error);
    g_autoptr(TluPlan) derived =
        origin->onnx ? tlu_origin_analyse(origin, &plan->settings, error) : NULL;
    if (!derived)
        return false;
    g_autoptr(TluResults) results = tlu_results_new(0);
    tlu_check_model(plan, derived, results);
    return !results->discrepancies->len ||
           tlu_bad_input(error, "the artifact is not that of %s: %s", model,
                         (char *)results->discrepancies->pdata[0]);
}

void tlu_origin_clear(TluOrigin *origin) {
    forget_analysis(origin);
    g_clear_pointer(&origin->onnx, tlu_onnx_free);
}
