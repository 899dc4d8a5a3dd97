#include "cli/commands.h"

#include <unistd.h>

#include "cli/progress.h"
#include "cli/summary.h"
#include "cli/text.h"
#include "driver/jobs/job.h"
#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "io/onnx/model.h"
#include "io/output.h"
#include "io/settings.h"
#include "io/spec.h"
#include "verify/verdict.h"

// It is all that goes to stdout. Under mpirun that is a terminal, which is written line by line.
void tlu_print_json(json_t *document) {
    setvbuf(stdout, NULL, _IOFBF, 0);
    json_dumpf(document, stdout, JSON_INDENT(1));
    putchar('\n');
    if (isatty(STDOUT_FILENO)) // so that it comes before the verdict
        fflush(stdout);
    json_decref(document);
}

static bool has_failures(const TluPlan *plan, const TluResults *results) {
    return g_str_equal(tlu_verdict(plan, results), "fail");
}

void tlu_conclude(TluRun *run, const TluPlan *plan, const TluResults *results, json_t *extra) {
    run->fails = has_failures(plan, results);
    if (run->report) {
        json_object_update_new(run->report, tlu_json_plan(plan, results));
        json_object_update_new(run->report, extra);
        return;
    }
    if (run->options->wants_json) {
        json_t *document = tlu_json_plan(plan, results);
        json_object_update(document, extra);
        tlu_print_json(document);
    } else if (plan->is_of_checks) {
        tlu_print_checks(stdout, plan, results);
    } else {
        tlu_print_sites(stdout, plan, results, NULL);
    }
    tlu_print_verdict(run->options->wants_json ? stderr : stdout, plan, results);
    json_decref(extra);
}

static void warn(const TluRun *run, const char *subject, const char *words) {
    if (run->report)
        json_array_append_new(json_object_get(run->report, "warnings"),
                              json_sprintf("%s%s%s", subject, *subject ? ": " : "", words));
    else
        tlu_print(stderr, "tluforge: warning: %s%s%s", subject, *subject ? ": " : "", words);
}

TluPlan *tlu_read_model(const TluRun *run, const TluOptions *options, GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_onnx_open(options->input, error);
    if (!onnx || !tlu_onnx_check_output(onnx, options->output, error) ||
        !tlu_onnx_check_output(onnx, options->sites_output, error))
        return NULL;
    TluPlan *plan = tlu_onnx_plan_opened(onnx, &options->settings, NULL, run->workers, error);
    for (guint i = 0; plan && i < plan->warnings->len; i++) {
        const TluRemark *warning = &g_array_index(plan->warnings, TluRemark, i);
        warn(run, warning->node, warning->reason);
    }
    return plan;
}

// `path` may be NULL. The file of sites may be written back, but nothing else that is read.
static bool check_output(const TluRun *run, const char *path, TluOutputKind kind, GError **error) {
    const TluOptions *options = run->options;
    if (!path)
        return true;
    if (!tlu_output_spares(path, options->input, error) ||
        !tlu_output_spares(path, options->ranges, error) ||
        !tlu_output_spares(path, options->ezkl_settings, error) ||
        !tlu_state_check_output(&run->state, path, error))
        return false;
    if (kind == TLU_OUTPUT_SITES && options->sites && tlu_file_is_same(path, options->sites))
        return tlu_output_check_writable(path, error);
    return tlu_output_spares(path, options->sites, error) && tlu_output_check(path, kind, error);
}

static bool write_sites(const TluOptions *options, const TluPlan *plan, GError **error) {
    return !options->sites_output || tlu_tunings_write(options->sites_output, plan, error);
}

static json_t *describe_traffic(TluTraffic traffic) {
    return json_pack("{sI sI sf sf}", "units", (json_int_t)traffic.tasks, //
                     "bytes", (json_int_t)traffic.bytes,                  //
                     "seconds", traffic.seconds,                          //
                     "coordinator_seconds", traffic.busy_seconds);
}

// What belongs to this run, and so not in the artifact.
static json_t *describe_run(const TluRun *run, const TluResults *results) {
    TluCensus census = run->workers->census;
    TluTally total = tlu_results_total(results);
    json_t *object = json_pack("{s{ss sI sI sI si si ss sf so ss}}", "run",             //
                               "method", TLU_METHODS[run->options->method],             //
                               "settled", (json_int_t)(total.points - total.evaluated), //
                               "evaluated", (json_int_t)total.evaluated,                //
                               "resumed", (json_int_t)run->resumed,                     //
                               "ranks", census.ranks, "threads", census.threads,        //
                               "isa", census.kernel->name,                              //
                               "seconds", tlu_now() - run->started,                     //
                               "dealing", describe_traffic(census.traffic),             //
                               "version", TLU_VERSION);
    tlu_tally_clear(&total);
    return object;
}

static void add_needs(json_t *object, const TluNeeds *needs) {
    json_object_set_new(object, "max_tables", json_integer((json_int_t)needs->tables));
    json_object_set_new(object, "table_bytes", json_integer((json_int_t)needs->bytes));
}

static json_t *describe_plan(const TluPlan *plan, const TluNeeds *needs,
                             const TluEstimate *estimate, TluMethod method) {
    json_t *document = tlu_json_plan(plan, NULL);
    add_needs(document, &needs[plan->sites->len]);
    for (guint i = 0; i < plan->sites->len; i++)
        add_needs(json_array_get(json_object_get(document, "sites"), i), &needs[i]);
    json_object_set_new(document, "estimate",
                        json_pack("{ss sf sf sf}", "method", TLU_METHODS[method], //
                                  "entries", estimate->entries,                   //
                                  "evaluations", ceil(estimate->evaluations),     //
                                  "core_seconds", estimate->seconds));
    return document;
}

bool tlu_command_plan(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    g_autoptr(TluPlan) plan = check_output(run, options->sites_output, TLU_OUTPUT_SITES, error)
                                  ? tlu_read_model(run, options, error)
                                  : NULL;
    if (!plan || !write_sites(options, plan, error))
        return false;
    TluCensus census = run->workers->census;
    g_auto(TluRecipes) recipes = tlu_recipes_find(plan);
    g_autofree TluNeeds *needs = tlu_plan_needs(plan, &recipes);
    TluEstimate estimate = tlu_estimate(plan, &recipes, options->method, census.kernel);
    FILE *stream = options->wants_json ? stderr : stdout;
    if (plan->settings.lists_nodes && !options->wants_json)
        tlu_print_nodes(stdout, plan);
    if (options->wants_json)
        tlu_print_json(describe_plan(plan, needs, &estimate, options->method));
    else
        tlu_print_sites(stdout, plan, NULL, needs);
    tlu_print_estimate(stream, &estimate, options->method, census.threads);
    tlu_print_outlook(stream, plan, &needs[plan->sites->len]);
    run->fails = has_failures(plan, NULL);
    return true;
}

static void warn_if_long(const TluRun *run, const TluPlan *plan, const TluRecipes *recipes) {
    enum { HOUR = 3600 };
    TluCensus census = run->workers->census;
    TluMethod method = run->options->method;
    if (tlu_estimate_ceiling(plan, method) / census.threads < HOUR)
        return;
    double seconds = tlu_estimate(plan, recipes, method, census.kernel).seconds / census.threads;
    g_autofree char *words = g_strdup_printf(
        "this will take roughly %s on %s; to shorten it, use %smore ranks, or --ranges",
        tlu_duration(seconds).text, tlu_count_of((uint64_t)census.threads, "thread").text,
        method == TLU_PROVE ? "" : "--method prove, ");
    if (seconds >= HOUR)
        warn(run, "", words);
}

// The spool of --state, which must hold nothing of another input or other settings.
static TluSpool *resume(const TluRun *run, const TluHash *input, const TluSettings *settings,
                        GError **error) {
    g_autoptr(json_t) fingerprint = tlu_fingerprint(input, settings, run->options->method, error);
    return fingerprint ? tlu_state_spool(&run->state, fingerprint, error) : NULL;
}

TluResults *tlu_do_work(TluRun *run, TluJob job, GError **error) {
    g_auto(TluRecipes) recipes = tlu_recipes_find(job.plan);
    g_autoptr(TluArena) arena = tlu_arena_new();
    job.recipes = &recipes;
    job.method = run->options->method;
    TluScheduler *scheduler = tlu_job_scheduler(arena, &job, run->workers->census.threads, error);
    if (!scheduler)
        return NULL;
    run->resumed = tlu_plan_work(job.plan) - scheduler->total;
    if (!run->resumed)
        warn_if_long(run, job.plan, &recipes);
    else if (!run->options->is_quiet)
        tlu_print(stderr, "resuming from %s, with %d%% done", run->state.folder,
                  (int)(100 * (double)run->resumed / (double)tlu_plan_work(job.plan)));
    g_auto(TluMeter) meter = tlu_meter();
    return tlu_workers_run(run->workers, scheduler, run->options->is_quiet ? NULL : &meter.progress,
                           error)
               ? tlu_job_results(scheduler, error)
               : NULL;
}

// For a job that builds nothing, and whose plan is all in its input file. It needs none without
// --state.
static bool open_spool(const TluRun *run, const TluPlan *plan, TluSpool **spool, GError **error) {
    TluHash hash;
    return !run->state.lock || (tlu_file_hash(run->options->input, &hash, error) &&
                                (*spool = resume(run, &hash, &plan->settings, error)));
}

bool tlu_command_compile(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    if (!options->output)
        return tlu_bad_input(error,
                             "say where to write the artifact: tluforge compile MODEL -o OUT.h5");
    if (!check_output(run, options->output, TLU_OUTPUT_ARTIFACT, error) ||
        !check_output(run, options->sites_output, TLU_OUTPUT_SITES, error))
        return false;
    if (options->sites_output && tlu_paths_coincide(options->output, options->sites_output))
        return tlu_bad_input(error, "--write-sites and -o both name '%s'", options->output);
    g_autoptr(TluSpool) spool = tlu_spool_new(options->output, error);
    g_autoptr(TluPlan) plan = spool ? tlu_read_model(run, options, error) : NULL;
    if (plan && run->state.lock) { // the scratch spool has shown that the output can be written
        tlu_spool_free(spool);
        TluHash model = tlu_plan_model_hash(plan);
        spool = resume(run, &model, &plan->settings, error);
    }
    g_autoptr(TluResults) results =
        plan && spool ? tlu_do_work(run, (TluJob){plan, .spool = spool, "compiling"}, error) : NULL;
    // The artifact is the one that may not fit, and the file of sites may be an input.
    if (!results ||
        !tlu_artifact_write(options->output, run->state.tag, plan, results, tlu_spool_store(spool),
                            error) ||
        !write_sites(options, plan, error))
        return false;
    TluCensus census = run->workers->census;
    if (!options->is_quiet)
        tlu_print(stderr, "wrote %s in %s, on %s and %s (%s)", options->output,
                  tlu_duration(tlu_now() - run->started).text,
                  tlu_count_of((uint64_t)census.ranks, "rank").text,
                  tlu_count_of((uint64_t)census.threads, "thread").text, census.kernel->name);
    tlu_conclude(run, plan, results, describe_run(run, results));
    return true;
}

// The artifact's own policy holds, but for what the command line says.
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

// Nothing in it can be trusted, not even how much work it asks for, so none of it is checked or
// shown.
static void fail_unsealed(TluRun *run) {
    static const char REASON[] =
        "it does not have the seal that it records, so it was changed after it was written";
    g_autoptr(TluPlan) plan = tlu_plan_new(&TLU_DEFAULT_SETTINGS);
    g_autoptr(TluResults) results = tlu_results_new(0);
    g_ptr_array_add(results->discrepancies, g_strdup(REASON));
    if (run->report || run->options->wants_json) {
        g_autoptr(json_t) document = tlu_json_plan(plan, results);
        json_object_update_new(document, describe_run(run, results));
        json_object_update_new(document, json_pack("{sn sn sn sn sb}", "digest", "model_sha256",
                                                   "settings", "basis", "exact", false));
        if (run->report)
            json_object_update(run->report, document);
        else
            tlu_print_json(json_incref(document));
    }
    if (!run->report)
        tlu_print(run->options->wants_json ? stderr : stdout, "FAIL: %s; compile it again", REASON);
    run->fails = true;
}

bool tlu_command_verify(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    g_autoptr(TluArtifact) artifact = tlu_artifact_open(options->input, error);
    if (!artifact)
        return false;
    if (!tlu_artifact_is_intact(artifact)) {
        fail_unsealed(run);
        return true;
    }
    TluPlan *plan = tlu_artifact_plan(artifact);
    g_autoptr(TluPlan) derived =
        options->model ? tlu_onnx_plan(options->model, &plan->settings, plan, run->workers, error)
                       : NULL;
    g_autoptr(TluSpool) spool = NULL;
    if ((options->model && !derived) || !open_spool(run, plan, &spool, error))
        return false;
    g_autoptr(TluResults) results = tlu_do_work(
        run, (TluJob){plan, .store = tlu_artifact_store(artifact), spool, "verifying"}, error);
    if (!results)
        return tlu_error_status(*error) == TLU_BAD_INPUT &&
               tlu_artifact_blame(options->input, error);
    tlu_check_rules(plan, results);
    tlu_check_record(plan, tlu_artifact_results(artifact), results);
    if (derived) {
        tlu_check_model(plan, derived, results);
        // Earlier formats list no identities, and no sum that passes its register.
        plan->identities = derived->identities;
        plan->risks = derived->risks->len > plan->risks->len ? derived->risks : plan->risks;
    }
    override_policy(plan, options);
    tlu_conclude(run, plan, results, describe_run(run, results));
    return true;
}

bool tlu_command_check(TluRun *run, GError **error) {
    g_autoptr(TluPlan) plan =
        tlu_spec_read(run->options->input, &run->options->settings.policy, error);
    g_autoptr(TluSpool) spool = NULL;
    g_autoptr(TluResults) results =
        plan && open_spool(run, plan, &spool, error)
            ? tlu_do_work(run, (TluJob){plan, .spool = spool, "checking"}, error)
            : NULL;
    if (results)
        tlu_conclude(run, plan, results, describe_run(run, results));
    return results != NULL;
}
