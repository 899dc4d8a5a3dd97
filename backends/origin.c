#include "backends/origin.h"

#include "io/onnx/model.h"
#include "src/lower/partition.h"
#include "verify/verdict.h"

TluPlan *tlu_origin_analyse(TluOrigin *origin, const TluSettings *settings, GError **error) {
    g_clear_pointer(&origin->derived, tlu_plan_free);
    origin->derived =
        tlu_onnx_plan_wired(origin->onnx, settings, origin->plan, NULL, &origin->wiring, error);
    origin->graph = origin->derived ? origin->wiring.emitter.graph : NULL;
    return origin->derived;
}

bool tlu_origin_open(TluOrigin *origin, const char *model, const TluPlan *plan, GError **error) {
    origin->plan = plan;
    origin->onnx = tlu_onnx_open(model, error);
    const TluPlan *derived =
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
    g_clear_pointer(&origin->derived, tlu_plan_free);
    g_clear_pointer(&origin->onnx, tlu_onnx_free);
}
