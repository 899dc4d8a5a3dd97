// The `export` command.
#include "backends/export.h"
#include "driver/net.h"
#include "verify/verdict.h"

#define USAGE "tluforge export OUT.h5 --to FORMAT -o PATH [--model MODEL]"

static bool check_usage(const TluOptions *options, const TluFormat *format, GError **error) {
    if (options->has_probes && !format->takes_probes)
        return tlu_bad_input(error, "--probes is for --to onnx");
    if (options->site && format->source != TLU_FROM_SITES)
        return tlu_bad_input(
            error, "--to %s writes the whole model; --site is for mlir, header, mem and thresholds",
            format->name);
    return true;
}

static void conclude(TluDriver *driver, const TluFormat *format, TluExportRequest *request) {
    const TluPlan *plan = request->plan;
    if (!format->repairs && g_str_equal(tlu_verdict(plan, request->results), "fail"))
        tlu_driver_say(driver, TLU_WARNING,
                       "the verdict in %s is fail; `tluforge inspect` says why",
                       driver->options->input);
    if (format->is_encrypted && !request->checks_ranges && tlu_unchecked_outsides(plan))
        tlu_driver_say(
            driver, TLU_WARNING,
            "the widths of %s rest on assumed ranges, and a value outside them gives a wrong answer unnoticed",
            tlu_count_of(tlu_unchecked_outsides(plan), "site").text);
    tlu_export_warn(request, plan->identities, "site", "rests on an assumed range");
    for (guint i = 0; i < request->warnings->len; i++)
        tlu_driver_say(driver, TLU_WARNING, "%s", (char *)request->warnings->pdata[i]);
    for (guint i = 0; i < request->notes->len; i++)
        tlu_driver_say(driver, TLU_NOTE, "%s", (char *)request->notes->pdata[i]);
    if (request->summary)
        tlu_driver_say(driver, TLU_NOTE, "wrote %s", request->summary);
    else
        tlu_driver_say(driver, TLU_NOTE, "wrote %s, with %s", request->path,
                       tlu_count_of(request->end - request->first - request->omitted, "site").text);
}

// An artifact of format 1 or 2 has no net, and was judged by older rules. A repair is verified
// anew, so it needs only the right model.
static bool find_net(TluDriver *driver, const TluFormat *format, TluArtifact *artifact,
                     TluExportRequest *request, GError **error) {
    if (format->source == TLU_FROM_SITES &&
        !driver->options->model) // one that is given must be right
        return true;
    if (!format->repairs || !driver->options->model || tlu_artifact_has_net(artifact))
        return (request->net = tlu_driver_net(driver, artifact, &request->model, error));
    request->derived = tlu_driver_replan(driver, artifact, &request->model, error);
    return request->derived && (request->net = request->derived->net);
}

// Builds and checks the repaired net as `compile` would, and adds its artifact to the export.
static bool stage_repair(TluDriver *driver, TluExportRequest *request, bool has_weights,
                         GError **error) {
    const char *path = request->repaired_path;
    TluSpool *spool = tlu_driver_check_output(driver, path, TLU_OUTPUT_ARTIFACT, error)
                          ? tlu_spool_new(request->arena, path, error)
                          : NULL;
    TluPackedNet *net = spool ? tlu_net_pack(request->repaired, has_weights) : NULL;
    TluJob job = {request->repaired, .spool = spool, "verifying the export"};
    const TluResults *results = spool ? tlu_driver_work(driver, &job, error) : NULL;
    if (!results)
        return false;
    if (!request->allows_failed && !tlu_export_check_verdict(job.plan, results, error))
        return tlu_blame(error, "no repair mends it, so ");
    g_autoptr(GPtrArray) failures = tlu_failures(job.plan, results);
    for (guint i = 0; i < failures->len; i++)
        tlu_driver_say(driver, TLU_WARNING, "the export can still fail: %s",
                       (char *)failures->pdata[i]);
    g_autoptr(TluDraft) draft = tlu_draft_new(path, error);
    return draft &&
           tlu_artifact_draft(draft, path, job.plan, net, results, tlu_spool_store(spool), error) &&
           tlu_batch_take(request->batch, path, g_steal_pointer(&draft), error);
}

bool tlu_command_export(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!options->format)
        return tlu_bad_input(error, "give --to too: " USAGE);
    const TluFormat *format = tlu_format_find(options->format, error);
    g_autoptr(TluArtifact) artifact = format && check_usage(options, format, error)
                                          ? tlu_artifact_open_intact(options->input, error)
                                          : NULL;
    const TluPlan *plan = artifact ? tlu_artifact_plan(artifact) : NULL;
    int64_t site = plan && options->site ? tlu_driver_find_site(driver, plan, error) : 0;
    if (!plan || site < 0)
        return false;
    g_autoptr(TluBatch) batch = tlu_batch_new();
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new(), notes = g_ptr_array_new();
    g_autoptr(GHashTable) identifiers = g_hash_table_new(g_str_hash, g_str_equal);
    TluExportRequest request = {arena,
                                plan,
                                tlu_artifact_results(artifact),
                                tlu_artifact_store(artifact),
                                .derived = plan,
                                .workers = driver->workers,
                                .first = (guint)site,
                                .end = options->site ? (guint)site + 1 : plan->sites->len,
                                .path = options->output,
                                .has_probes = options->has_probes,
                                .allows_failed = options->allows_failed,
                                .warnings = warnings,
                                .notes = notes,
                                .identifiers = identifiers,
                                .batch = batch};
    if (!options->allows_failed && !format->repairs &&
        !tlu_export_check_verdict(plan, request.results, error))
        return false;
    if (!find_net(driver, format, artifact, &request, error))
        return false;
    if ((!format->is_folder &&
         !tlu_driver_check_output(driver, options->output, format->kind, error)) ||
        !format->write(&request, error) ||
        (request.repaired &&
         !stage_repair(driver, &request, tlu_artifact_has_weights(artifact), error)))
        return false;
    if (!tlu_driver_check_model(driver, error) || !tlu_batch_commit(batch, error))
        return false;
    conclude(driver, format, &request);
    return true;
}
