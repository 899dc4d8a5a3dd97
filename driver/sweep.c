// The `sweep` command. A run is finished once it has a record. That record is valid only for as
// long as the run's model, options and artifact, and this program, stay the same.
#include "driver/driver.h"
#include "driver/jobs/job_queue.h"
#include "io/file.h"
#include "io/lock.h"
#include "io/model_file.h"
#include "io/onnx/model.h"
#include "io/report/page.h"
#include "io/spec.h"
#include "io/sweep/folder.h"
#include "io/sweep/summary.h"
#include "src/base/clock.h"

// The part of the folder's lock that guards the summary. Each run locks the part with its number.
enum { SUMMARY_PART = UINT32_MAX / 2 };

// A run that this process has to do.
typedef struct {
    const TluSweepRun *run;
    json_t *fingerprint; // while it is open
    TluPackedNet *net;   // likewise
    double started;
} Task;

typedef struct {
    TluJobQueue jobs;
    TluDriver *driver;
    const char *folder, *state; // the spools are in the second
    const GArray *runs;
    GArray *tasks;
    GHashTable *hashes; // of models and specs, by path
    TluLock lock, state_lock;
    uint32_t finished;
} Sweep;

static const TluOptions *options_of(TluArena *arena, const TluSweepRun *run, GError **error) {
    static const TluUsage COMPILE = {"compile", "MODEL", TLU_TAKES_RUN_OPTIONS | TLU_TAKES_WEIGHTS},
                          CHECK = {"check", "SPEC.yaml", TLU_TAKES_POLICY | TLU_TAKES_METHOD};
    TluOptions *options = tlu_options_new(arena);
    options->input = run->path;
    return tlu_options_read(options, run->is_check ? &CHECK : &COMPILE, run->words, error) ? options
                                                                                           : NULL;
}

static void remember_hash(Sweep *self, const TluSweepRun *run, const TluHash *hash) {
    g_hash_table_insert(self->hashes, (char *)run->path, g_memdup2(hash, sizeof *hash));
}

static json_t *identity_of(Sweep *self, const TluSweepRun *run, const TluOptions *options,
                           GError **error) {
    TluHash hash;
    if (!g_hash_table_contains(self->hashes, run->path)) {
        if (!(run->is_check ? tlu_file_hash(run->path, &hash, error)
                            : tlu_onnx_hash(run->path, &options->settings, &hash, error)))
            return NULL;
        remember_hash(self, run, &hash);
    }
    json_t *fingerprint = tlu_fingerprint(g_hash_table_lookup(self->hashes, run->path),
                                          &options->settings, options->method, error);
    json_object_set_new(fingerprint, "keeps_limits", json_boolean(run->keeps_limits));
    json_object_set_new(fingerprint, "with_weights", json_boolean(options->has_weights));
    return fingerprint;
}

// The run's record, if it is still valid.
static json_t *record_of(Sweep *self, const TluSweepRun *run) {
    g_autoptr(json_t) record = tlu_sweep_record(self->folder, run->id);
    if (!record || tlu_json_says(record, "verdict", "error"))
        return g_steal_pointer(&record);
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluOptions *options = options_of(arena, run, NULL);
    g_autoptr(json_t) fingerprint = options ? identity_of(self, run, options, NULL) : NULL;
    bool holds = json_equal(fingerprint, json_object_get(record, "identity")) &&
                 (run->is_check || tlu_sweep_has_artifact(self->folder, run->id, record));
    return holds ? g_steal_pointer(&record) : NULL;
}

static char *spool_path(const Sweep *self, const TluSweepRun *run) {
    return g_strconcat(self->state, "/", run->id, ".spool", NULL);
}

// On a command line, --max-error replaces a spec's own limits. One that is meant for a whole sweep
// must not loosen them, so the stricter holds.
static TluPlan *read_spec(const TluSweepRun *run, TluPolicy policy, GError **error) {
    int64_t most = run->keeps_limits ? policy.max_error : -1;
    policy.max_error = run->keeps_limits ? -1 : policy.max_error;
    TluPlan *plan = tlu_spec_read(run->path, &policy, error);
    for (guint i = 0; plan && most >= 0 && i < plan->sites->len; i++) {
        TluSite *site = tlu_plan_site(plan, i);
        int64_t own = tlu_site_given_error(site, &plan->settings.policy);
        if (own < 0 || own > most)
            site->max_error = tlu_arena_copy(plan->arena, &most, 1, sizeof most);
    }
    return plan;
}

static bool open_run(TluJobQueue *jobs, uint32_t number, TluArena *arena, TluJob *job,
                     GError **error) {
    Sweep *self = (Sweep *)jobs;
    Task *task = &g_array_index(self->tasks, Task, number);
    const TluSweepRun *run = task->run;
    task->started = tlu_now();
    const TluOptions *options = options_of(arena, run, error);
    g_autofree char *artifact = tlu_sweep_artifact(self->folder, run->id);
    if (!options || (!run->is_check && !tlu_output_check(artifact, TLU_OUTPUT_ARTIFACT, error)))
        return false;
    g_autoptr(TluOnnx) onnx = run->is_check ? NULL : tlu_model_open(run->path, error);
    TluPlan *plan = run->is_check ? read_spec(run, options->settings.policy, error)
                                  : tlu_driver_plan(onnx, &options->settings, NULL, NULL, error);
    if (!tlu_arena_own(arena, plan, tlu_plan_free))
        return false;
    task->net = run->is_check ? NULL : tlu_net_pack(plan, options->has_weights);
    TluHash model = tlu_plan_model_hash(plan);
    if (!run->is_check)
        remember_hash(self, run, &model);
    task->fingerprint = tlu_json_adopt(arena, identity_of(self, run, options, error));
    g_autofree char *path = spool_path(self, run);
    TluSpool *spool =
        task->fingerprint ? tlu_fingerprint_spool(arena, task->fingerprint, path, error) : NULL;
    TluRecipes *recipes = tlu_arena_own(arena, tlu_new(arena, TluRecipes, 1), tlu_recipes_clear);
    *recipes = tlu_recipes_find(plan);
    *job = (TluJob){plan, recipes, options->method, .spool = spool};
    return spool != NULL;
}

static json_t *keep_results(const Sweep *self, const Task *task, const TluJob *job,
                            const TluResults *results, GError **error) {
    g_autofree char *artifact = tlu_sweep_artifact(self->folder, task->run->id);
    TluTableStore *tables = tlu_spool_store(job->spool);
    if (!task->run->is_check &&
        !tlu_artifact_write(artifact, task->run->id, job->plan, task->net, results, tables, error))
        return NULL;
    g_autoptr(json_t) record = tlu_report_document(job->plan, results, tables, error);
    if (!record || (!task->run->is_check &&
                    !tlu_sweep_note_artifact(self->folder, task->run->id, record, error)))
        return NULL;
    json_object_set(record, "identity", task->fingerprint);
    return g_steal_pointer(&record);
}

// If the system failed, as on a full disk, the run keeps its spool for the next attempt.
static bool close_run(TluJobQueue *jobs, uint32_t number, const TluJob *job,
                      const TluResults *results, const GError *failure, GError **error) {
    Sweep *self = (Sweep *)jobs;
    const Task *task = &g_array_index(self->tasks, Task, number);
    g_autoptr(GError) unwritten = NULL;
    g_autoptr(json_t) record = failure ? NULL : keep_results(self, task, job, results, &unwritten);
    failure = failure ? failure : unwritten;
    if (failure)
        record = json_pack("{ss so}", "verdict", "error", "error", tlu_json_text(failure->message));
    json_object_set_new(record, "seconds",
                        json_real(round(1000 * (tlu_now() - task->started)) / 1000));
    if (!tlu_sweep_record_write(self->folder, task->run->id, record, error))
        return false;
    g_autofree char *spool = spool_path(self, task->run);
    if (!failure || tlu_error_status(failure) != TLU_SYSTEM)
        remove(spool);
    tlu_driver_say(self->driver, TLU_NOTE, "%u of %u: %s: %s", ++self->finished, jobs->count,
                   task->run->name, tlu_json_word(record, "verdict"));
    return true;
}

// Takes this shard's runs. It removes each record that is no longer valid, so that none can outlive
// the artifact it describes.
static bool claim_runs(Sweep *self, GError **error) {
    const TluOptions *options = self->driver->options;
    for (guint i = options->shard; i < self->runs->len; i += options->shards)
        if (!tlu_lock_take(&self->lock, i, false, error) ||
            !tlu_lock_take(&self->state_lock, i, false, error))
            return false;
    for (guint i = options->shard; i < self->runs->len; i += options->shards) {
        const TluSweepRun *run = &g_array_index(self->runs, TluSweepRun, i);
        g_autoptr(json_t) record = record_of(self, run);
        g_autofree char *path = tlu_sweep_record_path(self->folder, run->id);
        if (record && !tlu_json_says(record, "verdict", "error"))
            continue;
        if (!tlu_file_check_replaceable(path, error))
            return false;
        remove(path);
        self->jobs.count = g_array_append_vals(self->tasks, &(Task){.run = run}, 1)->len;
    }
    g_autofree char *records = g_build_filename(self->folder, "runs", NULL);
    return tlu_folder_make(records, error);
}

// Shards take turns, and each reads the records afresh, so the last to end has them all.
static json_t *publish(Sweep *self, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluSummary *summary =
        tlu_summary_new(arena, self->folder, self->driver->options->baseline, error);
    if (!summary || !tlu_lock_take(&self->lock, SUMMARY_PART, true, error))
        return NULL;
    for (guint i = 0; i < self->runs->len; i++) {
        g_autoptr(json_t) record = record_of(self, &g_array_index(self->runs, TluSweepRun, i));
        tlu_summary_add(summary, &g_array_index(self->runs, TluSweepRun, i), record);
    }
    g_autoptr(json_t) document = tlu_summary_finish(summary);
    bool is_written = tlu_sweep_publish(self->folder, document, error);
    tlu_lock_release(&self->lock, SUMMARY_PART);
    return is_written ? g_steal_pointer(&document) : NULL;
}

// The summary is published first too, so that a sweep that is killed reads as incomplete.
static json_t *run_all(Sweep *self, GError **error) {
    g_autoptr(json_t) before = claim_runs(self, error) ? publish(self, error) : NULL;
    if (!before || !self->jobs.count)
        return g_steal_pointer(&before);
    if (tlu_job_queue_run(&self->jobs, self->driver->workers, error))
        return publish(self, error);
    json_decref(publish(self, NULL));
    return NULL;
}

// The status of a shard depends only on its own runs.
static void conclude(TluDriver *driver, const Sweep *self, json_t *summary) {
    const json_t *rows = json_object_get(summary, "runs");
    size_t count = driver->options->shards > 1 ? self->runs->len : json_array_size(rows);
    for (size_t i = driver->options->shard; i < count; i += driver->options->shards)
        driver->fails |= tlu_sweep_run_is_bad(json_array_get(rows, i));
    g_autofree char *verdict = g_ascii_strup(tlu_json_word(summary, "verdict"), -1);
    tlu_driver_say(driver, TLU_CLOSING, "%s: %s See %s/report.html", verdict,
                   tlu_json_word(summary, "headline"), self->folder);
}

static bool check_usage(const TluOptions *options, GError **error) {
    if (!*options->output)
        return tlu_bad_input(error,
                             "-o is empty; say where to write: tluforge sweep SWEEP.yaml -o DIR");
    if (options->only_summarizes && options->shards > 1)
        return tlu_bad_input(error, "--summarize is for the whole sweep; leave out --shard");
    if (options->baseline && tlu_file_is_same(options->baseline, options->output))
        return tlu_bad_input(error,
                             "--baseline is the output folder too; write this sweep to another");
    g_autoptr(TluArena) arena = tlu_arena_new();
    return tlu_sweep_check_folder(options->output, error) &&
           tlu_summary_new(arena, options->output, options->baseline, error) != NULL;
}

bool tlu_command_sweep(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    TluArena *arena = driver->arena;
    if (!check_usage(options, error))
        return false;
    g_autofree char *records = g_build_filename(options->output, "runs", NULL);
    g_autoptr(GHashTable) hashes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Sweep self = {{open_run, close_run, 0}, driver, options->output, .hashes = hashes};
    self.state = options->state ? options->state : records;
    self.tasks = tlu_arena_array(arena, sizeof(Task));
    self.runs = tlu_sweep_read(options->input, arena, error);
    if (!self.runs || !tlu_lock_open(&self.lock, arena, self.folder, error) ||
        !tlu_lock_open(&self.state_lock, arena, self.state, error))
        return false;
    json_t *summary = options->only_summarizes ? publish(&self, error) : run_all(&self, error);
    if (tlu_driver_give(driver, summary))
        conclude(driver, &self, summary);
    return summary != NULL;
}
