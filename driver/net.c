#include "driver/net.h"

#include "io/onnx/model.h"

static const TluNet *net_of_model(TluDriver *driver, const TluArtifact *artifact, TluOnnx *onnx,
                                  GError **error) {
    const TluPlan *plan = tlu_artifact_plan(artifact);
    const char *output = driver->options->output;
    if (output && !(tlu_output_spares(output, onnx->path, error) &&
                    tlu_onnx_check_output(onnx, output, error)))
        return NULL;
    TluPlan *derived = tlu_onnx_plan_opened(onnx, &plan->settings, plan, driver->workers, error);
    if (!tlu_arena_own(driver->arena, derived, tlu_plan_free))
        return NULL;
    g_autoptr(TluResults) results = tlu_results_new(0);
    tlu_artifact_check_model(artifact, derived, results);
    if (!results->discrepancies->len)
        return derived->net;
    tlu_error_set(error, TLU_BAD_INPUT, "the artifact is not that of %s: %s", onnx->path,
                  (char *)results->discrepancies->pdata[0]);
    return NULL;
}

const TluNet *tlu_driver_net(TluDriver *driver, TluArtifact *artifact, TluOnnx **model,
                             GError **error) {
    const TluOptions *options = driver->options;
    TluOnnx *onnx = options->model ? tlu_onnx_open(options->model, error) : NULL;
    if (model)
        *model = onnx;
    if (tlu_arena_own(driver->arena, onnx, tlu_onnx_free))
        return net_of_model(driver, artifact, onnx, error);
    if (!options->model && !tlu_artifact_has_weights(artifact))
        tlu_error_set(error, TLU_BAD_INPUT,
                      "%s holds no weights; give --model too, or compile it with --with-weights",
                      options->input);
    const TluNet *net = !options->model && tlu_artifact_has_weights(artifact)
                            ? tlu_artifact_net(artifact, error)
                            : NULL;
    if (!net || tlu_artifact_weights_are_intact(artifact))
        return net;
    tlu_error_set(error, TLU_BAD_INPUT,
                  "the weights in %s were changed after it was written; compile it again",
                  options->input);
    return NULL;
}
