#include "driver/driver.h"

#include "backends/export.h"
#include "driver/findings.h"
#include "io/file.h"
#include "io/model_file.h"
#include "io/onnx/model.h"
#include "src/base/clock.h"
#include "verify/estimate.h"
#include "verify/verdict.h"

TluDriver *tlu_driver_new(const TluOptions *options, TluWorkers *workers) {
    TluArena *arena = options->arena;
    TluDriver driver = {
        options,
        arena,
        workers,
        .started = tlu_now(),
        .warnings = tlu_json_adopt(arena, json_array()),
        .closing = tlu_arena_own(arena, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref)};
    return tlu_arena_copy(arena, &driver, 1, sizeof driver);
}

void tlu_driver_say(TluDriver *driver, int kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (kind == TLU_WARNING)
        json_array_append_new(driver->warnings, tlu_json_text(text));
    if (kind == TLU_CLOSING)
        g_ptr_array_add(driver->closing, g_steal_pointer(&text));
    else if (driver->notify && (kind == TLU_WARNING || !driver->options->is_quiet))
        driver->notify(kind == TLU_WARNING, text);
}

json_t *tlu_driver_give(TluDriver *driver, json_t *document) {
    return driver->document = tlu_json_adopt(driver->arena, document);
}

void tlu_driver_conclude(TluDriver *driver, const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    driver->plan = plan;
    driver->results = results;
    driver->fails = failures->len > 0;
    if (driver->options->wants_json)
        tlu_driver_give(driver, tlu_json_plan(plan, results));
    if (results)
        g_ptr_array_extend_and_steal(driver->closing, tlu_findings(plan, results));
    for (guint i = 0; i < failures->len; i++)
        tlu_driver_say(driver, TLU_CLOSING, "failed: %s", (char *)failures->pdata[i]);
    g_autofree char *words = results ? tlu_closing_words(plan, results) : NULL;
    if (words)
        tlu_driver_say(driver, TLU_CLOSING, "%s: %s", driver->fails ? "FAIL" : "PASS", words);
}

void tlu_driver_describe_run(TluDriver *driver, const TluResults *results) {
    const TluCensus *census = &driver->workers->census;
    g_auto(TluTally) total = tlu_results_total(driver->plan, results);
    json_t *dealing = json_pack("{sI sI sf sf}", "units", (json_int_t)census->traffic.tasks, //
                                "bytes", (json_int_t)census->traffic.bytes,                  //
                                "seconds", census->traffic.seconds,                          //
                                "coordinator_seconds", census->traffic.busy_seconds);
    tlu_json_add(driver->document, "{s{ss sI sI sI si si ss sf sf so ss}}", "run", //
                 "method", TLU_METHODS[driver->options->method],                   //
                 "settled", (json_int_t)(total.points - total.evaluated),          //
                 "evaluated", (json_int_t)total.evaluated, "resumed",
                 (json_int_t)driver->resumed,                                                     //
                 "ranks", census->ranks, "threads", census->threads, "isa", census->kernel->name, //
                 "seconds", tlu_now() - driver->started, "leader_seconds", tlu_time_used(),       //
                 "dealing", dealing, "version", TLU_VERSION);
}

static bool is_among(const char *path, const GArray *files) {
    for (guint i = 0; i < files->len; i++)
        if (tlu_file_is_same(path, g_array_index(files, char *, i)))
            return true;
    return false;
}

bool tlu_driver_check_output(const TluDriver *driver, const char *path, TluOutputKind kind,
                             GError **error) {
    const TluOptions *options = driver->options;
    if (!path)
        return true;
    if (!tlu_output_spares(path, options->input, error) ||
        !tlu_state_check_output(&driver->state, path, error))
        return false;
    // A file of sites may be written back, but no other file that is read.
    if (kind == TLU_OUTPUT_SITES && is_among(path, options->sites_files))
        return tlu_output_check_writable(path, error);
    for (guint i = 0; i < options->files->len; i++)
        if (!tlu_output_spares(path, g_array_index(options->files, char *, i), error))
            return false;
    return tlu_output_check(path, kind, error);
}

TluPlan *tlu_driver_plan(TluOnnx *onnx, const TluSettings *settings, const TluPlan *earlier,
                         TluWorkers *workers, GError **error) {
    g_autoptr(TluPlan) plan =
        onnx ? tlu_onnx_plan_opened(onnx, settings, earlier, workers, error) : NULL;
    bool is_made = plan && tlu_plan_check_files(plan, error) &&
                   (!settings->is_for_concrete || tlu_concrete_rehearse(plan, error));
    return is_made ? g_steal_pointer(&plan) : NULL;
}

TluPlan *tlu_driver_read_model(TluDriver *driver, const TluSettings *settings, GError **error) {
    g_autoptr(TluOnnx) onnx =
        (driver->options->has_weights ? tlu_model_open
                                      : tlu_model_open_briefly)(driver->options->input, error);
    if (!onnx || !tlu_onnx_check_output(onnx, driver->options->output, error) ||
        !tlu_onnx_check_output(onnx, driver->options->sites_output, error))
        return NULL;
    TluPlan *plan = tlu_driver_plan(onnx, settings, NULL, driver->workers, error);
    for (guint i = 0; plan && i < plan->warnings->len; i++) {
        const TluRemark *it = &g_array_index(plan->warnings, TluRemark, i);
        tlu_driver_say(driver, TLU_WARNING, "%s%s%s", it->node, *it->node ? ": " : "", it->reason);
    }
    return tlu_arena_own(driver->arena, plan, tlu_plan_free);
}

TluArtifact *tlu_driver_read_artifact(TluDriver *driver, const char *path, GError **error) {
    TluArtifact *artifact = tlu_artifact_open(path, error);
    if (artifact && !tlu_artifact_is_intact(artifact))
        tlu_driver_say(driver, TLU_WARNING, "%s was changed after it was written", path);
    return tlu_arena_own(driver->arena, artifact, tlu_artifact_free);
}

int64_t tlu_driver_find_site(const TluDriver *driver, const TluPlan *plan, GError **error) {
    const char *input = driver->options->input, *name = driver->options->site;
    for (guint i = 0; i < plan->sites->len; i++)
        if (g_str_equal(tlu_plan_site(plan, i)->name, name))
            return i;
    if (plan->sites->len)
        tlu_error_set(
            error, TLU_BAD_INPUT,
            "%s has no site '%s'; the nearest is '%s', and `tluforge inspect` or `plan` lists them all",
            input, name, tlu_plan_nearest(plan, name));
    else
        tlu_error_set(error, TLU_BAD_INPUT, "%s has no site '%s', nor any other", input, name);
    return -1;
}

bool tlu_driver_open_state(TluDriver *driver, GError **error) {
    return !driver->options->state ||
           tlu_state_open(&driver->state, driver->arena, driver->options->state, error);
}

// The spool of --state must hold no work on another input or under other settings. A plan that
// was not made from a model just now is known by the hash of the file that it came from.
static TluSpool *resume(const TluDriver *driver, const TluPlan *plan, GError **error) {
    TluHash input = tlu_plan_model_hash(plan);
    g_autoptr(json_t) fingerprint =
        plan->hashing || tlu_file_hash(driver->options->input, &input, error)
            ? tlu_fingerprint(&input, &plan->settings, driver->options->method, error)
            : NULL;
    return fingerprint ? tlu_state_spool(&driver->state, driver->arena, fingerprint, error) : NULL;
}

static void warn_if_long(TluDriver *driver, const TluJob *job) {
    enum { HOUR = 3600 };
    const TluCensus *census = &driver->workers->census;
    if (tlu_estimate_ceiling(job->plan, job->method) / census->threads < HOUR)
        return;
    double seconds = tlu_estimate(job->plan, job->recipes, job->method, census->kernel).seconds;
    if (seconds / census->threads >= HOUR)
        tlu_driver_say(
            driver, TLU_WARNING,
            "this will take roughly %s on %s; to shorten it, use %smore ranks, or --ranges",
            tlu_duration(seconds / census->threads).text,
            tlu_count_of((uint64_t)census->threads, "thread").text,
            job->method == TLU_PROVE ? "" : "--method prove, ");
}

TluResults *tlu_driver_work(TluDriver *driver, TluJob *job, GError **error) {
    if (driver->state.folder && !(job->spool = resume(driver, job->plan, error)))
        return NULL;
    g_auto(TluRecipes) recipes = tlu_recipes_find(job->plan);
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluJob ready = *job;
    ready.recipes = &recipes;
    ready.method = driver->options->method;
    TluScheduler *scheduler =
        tlu_job_scheduler(arena, &ready, driver->workers->census.threads, error);
    if (!scheduler)
        return NULL;
    driver->resumed = tlu_plan_work(job->plan) - scheduler->total;
    if (driver->resumed)
        tlu_driver_say(driver, TLU_NOTE, "resuming from %s, with %d%% done", driver->state.folder,
                       (int)(100 * (double)driver->resumed / (double)tlu_plan_work(job->plan)));
    else
        warn_if_long(driver, &ready);
    if (!tlu_workers_run(driver->workers, scheduler, driver->progress, error))
        return NULL;
    return tlu_arena_own(driver->arena, tlu_job_results(scheduler, error), tlu_results_free);
}
