#include "driver/net.h"

#include "io/model_file.h"
#include "io/onnx/model.h"

// Why another model has no plan is beside the point, so that it is another is said first.
static void *blame_model(const TluPlan *plan, const char *path, GError **error) {
    TluHash recorded = tlu_plan_model_hash(plan), found;
    if (tlu_onnx_hash(path, &plan->settings, &found, NULL) && !tlu_hash_equal(&recorded, &found))
        g_prefix_error(error, "the artifact was compiled from another model; besides, ");
    return NULL;
}

static TluPlan *derive(TluDriver *driver, const TluPlan *plan, TluOnnx *onnx, GError **error) {
    const char *output = driver->options->output;
    if (output && !(tlu_output_spares(output, onnx->path, error) &&
                    tlu_onnx_check_output(onnx, output, error)))
        return NULL;
    TluPlan *derived = tlu_driver_plan(onnx, &plan->settings, plan, driver->workers, error);
    driver->derived = tlu_arena_own(driver->arena, derived, tlu_plan_free);
    return derived ? derived : blame_model(plan, onnx->path, error);
}

static const TluNet *net_of_model(TluDriver *driver, const TluArtifact *artifact, TluOnnx *onnx,
                                  GError **error) {
    TluPlan *derived = derive(driver, tlu_artifact_plan(artifact), onnx, error);
    if (!derived)
        return NULL;
    g_autoptr(TluResults) results = tlu_results_new(0);
    tlu_artifact_check_model(artifact, derived, results);
    if (!results->discrepancies->len)
        return derived->net;
    return tlu_error_set(error, TLU_BAD_INPUT, "the artifact is not that of %s: %s", onnx->path,
                         (char *)results->discrepancies->pdata[0]);
}

static bool check_weights(TluArtifact *artifact, const char *path, GError **error) {
    if (!tlu_artifact_has_weights(artifact))
        return tlu_bad_input(
            error, "%s holds no weights; give --model too, or compile it with --with-weights",
            path);
    return tlu_artifact_net(artifact, error) &&
           (tlu_artifact_weights_are_intact(artifact) ||
            tlu_bad_input(error,
                          "the weights in %s were changed after it was written; compile it again",
                          path));
}

const TluNet *tlu_driver_net(TluDriver *driver, TluArtifact *artifact, TluOnnx **model,
                             GError **error) {
    const TluOptions *options = driver->options;
    TluOnnx *onnx = options->model ? tlu_model_open(options->model, error) : NULL;
    tlu_arena_own(driver->arena, onnx, tlu_onnx_free);
    if (model)
        *model = onnx;
    if (options->model)
        return onnx ? net_of_model(driver, artifact, onnx, error) : NULL;
    return check_weights(artifact, options->input, error) ? tlu_artifact_net(artifact, error)
                                                          : NULL;
}

const TluPlan *tlu_driver_replan(TluDriver *driver, const TluArtifact *artifact, TluOnnx **model,
                                 GError **error) {
    const TluPlan *plan = tlu_artifact_plan(artifact);
    *model =
        tlu_arena_own(driver->arena, tlu_model_open(driver->options->model, error), tlu_onnx_free);
    TluPlan *derived = *model ? derive(driver, plan, *model, error) : NULL;
    if (!derived)
        return NULL;
    TluHash recorded = tlu_plan_model_hash(plan), found = tlu_plan_model_hash(derived);
    return tlu_hash_equal(&recorded, &found)
               ? derived
               : tlu_error_set(error, TLU_BAD_INPUT,
                               "the artifact is not that of %s: it was compiled from another model",
                               (*model)->path);
}

bool tlu_driver_check_model(const TluDriver *driver, GError **error) {
    return !driver->derived || tlu_plan_check_files(driver->derived, error);
}

TluExecution tlu_driver_execution(const TluDriver *driver, TluArtifact *artifact,
                                  const TluNet *net) {
    const TluPlan *plan = tlu_artifact_plan(artifact);
    g_auto(TluTally) total = tlu_results_total(plan, tlu_artifact_results(artifact));
    return (TluExecution){net, plan, tlu_artifact_store(artifact), driver->workers->census.kernel,
                          .has_escapes = total.faults[TLU_ESCAPE] || total.faults[TLU_OVERFLOW] ||
                                         total.faults[TLU_UNDEFINED]};
}
