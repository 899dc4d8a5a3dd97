// The commands that build nothing, and verify what a file holds: `verify` and `check`.
#include "driver/driver.h"
#include "io/model_file.h"
#include "io/onnx/model.h"
#include "io/spec.h"
#include "src/bounds/stated.h"
#include "verify/verdict.h"

// The artifact's own policy holds, except where the options say otherwise.
static void override_policy(TluPlan *plan, const TluOptions *options) {
    const TluPolicy *given = &options->settings.policy;
    TluPolicy *policy = &plan->settings.policy;
    for (guint i = 0; given->max_error >= 0 && i < plan->sites->len; i++)
        tlu_plan_site(plan, i)->max_error = NULL;
    policy->max_error = given->max_error < 0 ? policy->max_error : given->max_error;
    policy->allows_undefined |= given->allows_undefined;
    policy->fails_on_skipped =
        (policy->fails_on_skipped || given->fails_on_skipped) && !options->allows_skipped;
}

// Nothing in an artifact with a broken seal can be trusted, not even how much work it asks for. So
// none of it is checked or shown.
static bool fail_unsealed(TluDriver *driver) {
    static const char REASON[] =
        "it does not have the seal that it records, so it was changed after it was written";
    g_autoptr(TluPlan) plan = tlu_plan_new(&TLU_DEFAULT_SETTINGS);
    g_autoptr(TluResults) results = tlu_results_new(0);
    g_ptr_array_add(results->discrepancies, g_strdup(REASON));
    json_object_update_new(tlu_driver_give(driver, tlu_json_plan(plan, results)),
                           json_pack("{sn sn sn sn sb}", "digest", "model_sha256", "settings",
                                     "basis", "exact", false));
    tlu_driver_describe_run(driver, results);
    tlu_driver_say(driver, TLU_CLOSING, "FAIL: %s; compile it again", REASON);
    driver->fails = true;
    return true;
}

// Derives each site's domains from a net that has its weights. `stated` is NULL if the model has
// confirmed what the net states.
static bool derive_domains(const TluNet *net, const TluPlan *plan, GPtrArray *faults,
                           GPtrArray *stated, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluNetBounds bounds = tlu_net_bounds_start(arena, net, plan, true);
    if (!tlu_net_bounds_extend(&bounds, error))
        return false;
    tlu_net_bounds_compare(&bounds, faults);
    if (stated)
        tlu_net_check_statements(&bounds, faults, stated);
    return tlu_arena_check(arena, error);
}

static bool check_model(TluDriver *driver, const TluArtifact *artifact, TluResults *found,
                        GError **error) {
    TluPlan *plan = tlu_artifact_plan(artifact);
    g_autoptr(TluOnnx) onnx = tlu_model_open(driver->options->model, error);
    TluPlan *derived = tlu_driver_plan(onnx, &plan->settings, plan, driver->workers, error);
    if (!tlu_arena_own(driver->arena, derived, tlu_plan_free))
        return false;
    tlu_artifact_check_model(artifact, derived, found);
    // Earlier formats list no identities, and no sum that passes its register.
    plan->identities = derived->identities;
    plan->risks = derived->risks->len > plan->risks->len ? derived->risks : plan->risks;
    // With no discrepancy, the model's net is the stored one with its weights.
    bool is_done = found->discrepancies->len || !tlu_artifact_has_net(artifact) ||
                   tlu_artifact_has_weights(artifact) ||
                   derive_domains(derived->net, plan, found->discrepancies, NULL, error);
    tlu_plan_drop_net(derived);
    return is_done;
}

static bool check_net(TluArtifact *artifact, const char *path, TluResults *found, GPtrArray *stated,
                      GError **error) {
    const TluNet *net = tlu_artifact_net(artifact, error);
    if (!net || !tlu_artifact_has_weights(artifact))
        return net;
    if (!tlu_artifact_weights_are_intact(artifact))
        g_ptr_array_add(
            found->discrepancies,
            g_strdup(
                "its weights do not have the hashes that it records, so they were changed after it was written"));
    return derive_domains(net, tlu_artifact_plan(artifact), found->discrepancies, stated, error) ||
           tlu_artifact_blame(path, error);
}

// Says where the domains came from, and returns the same for the JSON.
static json_t *describe_domains(TluDriver *driver, bool has_weights, const GPtrArray *stated) {
    const char *source = driver->options->model ? "model" : has_weights ? "weights" : "recorded";
    json_t *names = json_array();
    for (guint i = 0; i < stated->len; i++)
        json_array_append_new(names, tlu_json_text(stated->pdata[i]));
    if (g_str_equal(source, "recorded"))
        tlu_driver_say(driver, TLU_CLOSING,
                       "The domains were taken as recorded. To derive them again, give --model.");
    else
        tlu_driver_say(driver, TLU_CLOSING, "The domains were derived again from the %s.",
                       driver->options->model ? "model" : "stored net and its weights");
    if (stated->len)
        tlu_driver_say(
            driver, TLU_CLOSING,
            "The net only states the range of %s, starting with '%s'. To check that too, give --model.",
            tlu_count_of(stated->len, "tensor").text, (char *)stated->pdata[0]);
    return json_pack("{ss so}", "domains", source, "stated_ranges", names);
}

bool tlu_command_verify(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    TluArtifact *artifact =
        tlu_driver_open_state(driver, error) ? tlu_artifact_open(options->input, error) : NULL;
    if (!tlu_arena_own(driver->arena, artifact, tlu_artifact_free))
        return false;
    if (!tlu_artifact_is_intact(artifact))
        return fail_unsealed(driver);
    TluPlan *plan = tlu_artifact_plan(artifact);
    g_autoptr(TluResults) found = tlu_results_new(0);
    g_autoptr(GPtrArray) stated = g_ptr_array_new_with_free_func(g_free);
    if ((options->model && !check_model(driver, artifact, found, error)) ||
        (tlu_artifact_has_net(artifact) &&
         !check_net(artifact, options->input, found, options->model ? NULL : stated, error)))
        return false;
    tlu_plan_drop_net(plan);
    TluJob job = {plan, .store = tlu_artifact_store(artifact), .activity = "verifying"};
    TluResults *results = tlu_driver_work(driver, &job, error);
    if (!results) // once the state has been accepted, only the artifact can be bad input
        return (job.spool || !options->state) && tlu_artifact_blame(options->input, error);
    tlu_check_rules(plan, results);
    tlu_check_record(plan, tlu_artifact_results(artifact), results);
    for (guint i = 0; i < found->discrepancies->len; i++)
        g_ptr_array_add(results->discrepancies, g_strdup(found->discrepancies->pdata[i]));
    override_policy(plan, options);
    g_autoptr(json_t) domains =
        describe_domains(driver, tlu_artifact_has_weights(artifact), stated);
    tlu_driver_conclude(driver, plan, results);
    tlu_driver_describe_run(driver, results);
    json_object_update(json_object_get(driver->document, "run"), domains);
    return true;
}

bool tlu_command_check(TluDriver *driver, GError **error) {
    TluPlan *plan =
        tlu_driver_open_state(driver, error)
            ? tlu_spec_read(driver->options->input, &driver->options->settings.policy, error)
            : NULL;
    const TluResults *results =
        tlu_arena_own(driver->arena, plan, tlu_plan_free)
            ? tlu_driver_work(driver, &(TluJob){plan, .activity = "checking"}, error)
            : NULL;
    if (!results)
        return false;
    tlu_driver_conclude(driver, plan, results);
    tlu_driver_describe_run(driver, results);
    return true;
}
