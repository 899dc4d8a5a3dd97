// The commands that build nothing, and verify what a file holds: `verify` and `check`.
#include "driver/driver.h"
#include "io/onnx/model.h"
#include "io/spec.h"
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

// Nothing in such an artifact can be trusted, not even how much work it asks for. So none of it is
// checked or shown.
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

bool tlu_command_verify(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    TluArtifact *artifact =
        tlu_driver_open_state(driver, error) ? tlu_artifact_open(options->input, error) : NULL;
    if (!tlu_arena_own(driver->arena, artifact, tlu_artifact_free))
        return false;
    if (!tlu_artifact_is_intact(artifact))
        return fail_unsealed(driver);
    TluPlan *plan = tlu_artifact_plan(artifact);
    TluPlan *derived = options->model ? tlu_onnx_plan(options->model, &plan->settings, plan,
                                                      driver->workers, error)
                                      : NULL;
    if (options->model && !tlu_arena_own(driver->arena, derived, tlu_plan_free))
        return false;
    TluJob job = {plan, .store = tlu_artifact_store(artifact), .activity = "verifying"};
    TluResults *results = tlu_driver_work(driver, &job, error);
    if (!results) // once the state has been accepted, only the artifact can be bad input
        return (job.spool || !options->state) && tlu_artifact_blame(options->input, error);
    tlu_check_rules(plan, results);
    tlu_check_record(plan, tlu_artifact_results(artifact), results);
    if (derived) {
        tlu_check_model(plan, derived, results);
        // Earlier formats list no identities, and no sum that passes its register.
        plan->identities = derived->identities;
        plan->risks = derived->risks->len > plan->risks->len ? derived->risks : plan->risks;
    }
    override_policy(plan, options);
    tlu_driver_conclude(driver, plan, results);
    tlu_driver_describe_run(driver, results);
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
