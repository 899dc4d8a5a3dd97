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
    return options->model || format->source != TLU_FROM_MODEL ||
           tlu_bad_input(error, "--to %s revises the model's own file, so give --model too",
                         format->name);
}

static void conclude(TluDriver *driver, const TluFormat *format, TluExportRequest *request) {
    const TluPlan *plan = request->plan;
    if (!format->repairs && g_str_equal(tlu_verdict(plan, request->results), "fail"))
        tlu_driver_say(driver, TLU_WARNING,
                       "the verdict in %s is fail; `tluforge inspect` says why",
                       driver->options->input);
    if (format->is_encrypted && tlu_unchecked_outsides(plan))
        tlu_driver_say(
            driver, TLU_WARNING,
            "the widths of %s rest on assumed ranges, and a value outside them gives a wrong answer unnoticed",
            tlu_count_of(tlu_unchecked_outsides(plan), "site").text);
    if (format->source != TLU_FROM_MODEL)
        tlu_export_warn(request, plan->identities, "site", "rests on an assumed range");
    for (guint i = 0; i < request->warnings->len; i++)
        tlu_driver_say(driver, TLU_WARNING, "%s", (char *)request->warnings->pdata[i]);
    if (request->summary)
        tlu_driver_say(driver, TLU_NOTE, "wrote %s", request->summary);
    else
        tlu_driver_say(driver, TLU_NOTE, "wrote %s, with %s", request->path,
                       tlu_count_of(request->end - request->first - request->omitted, "site").text);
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
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_autoptr(GHashTable) identifiers = g_hash_table_new(g_str_hash, g_str_equal);
    TluExportRequest request = {arena,
                                plan,
                                tlu_artifact_results(artifact),
                                tlu_artifact_store(artifact),
                                .first = (guint)site,
                                .end = options->site ? (guint)site + 1 : plan->sites->len,
                                .path = options->output,
                                .has_probes = options->has_probes,
                                .allows_failed = options->allows_failed,
                                .warnings = warnings,
                                .identifiers = identifiers};
    if (!options->allows_failed && !format->repairs &&
        !tlu_export_check_verdict(plan, request.results, error))
        return false;
    // An export of sites needs no model, but a model that is given must be the right one.
    if ((format->source != TLU_FROM_SITES || options->model) &&
        !(request.net = tlu_driver_net(driver, artifact, &request.model, error)))
        return false;
    if ((!format->is_folder &&
         !tlu_driver_check_output(driver, options->output, format->kind, error)) ||
        !format->write(&request, error))
        return false;
    conclude(driver, format, &request);
    return true;
}
