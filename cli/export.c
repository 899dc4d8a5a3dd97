#include <inttypes.h>

#include "backends/concrete/module.h"
#include "backends/ezkl/ezkl.h"
#include "backends/failed.h"
#include "backends/onnx/onnx.h"
#include "backends/origin.h"
#include "cli/commands.h"
#include "cli/text.h"
#include "io/hdf5/artifact.h"
#include "io/output.h"
#include "verify/verdict.h"

static void warn_of(const GArray *remarks, const char *noun, const char *what) {
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *it = &g_array_index(remarks, TluRemark, i);
        tlu_print(stderr, "tluforge: warning: %s '%s' %s: %s", noun, it->node, what, it->reason);
    }
}

static bool export_onnx(const TluOptions *options, const TluShipment *shipment, GError **error) {
    GArray *foreign = tlu_arena_array(shipment->arena, sizeof(TluRemark));
    if (!tlu_export_onnx(options->model, shipment->plan, shipment->store, shipment->path,
                         options->has_probes, foreign, error))
        return false;
    warn_of(foreign, "node", "is not standard ONNX, and stays as it was");
    return true;
}

static bool export_ezkl(const TluOptions *options, const TluShipment *shipment, GError **error) {
    TluEzklExport done = {.risks = tlu_arena_array(shipment->arena, sizeof(TluRemark))};
    if (!tlu_export_ezkl(options->model, shipment->plan,
                         options->allows_failed ? NULL : shipment->results, shipment->path, &done,
                         error))
        return false;
    warn_of(done.risks, "node", "can fail under any settings");
    warn_of(shipment->plan->skipped, "node", "was skipped, so its table is not checked");
    tlu_print(stderr,
              "wrote " TLU_EZKL_MODEL " and " TLU_EZKL_SETTINGS
              " in %s, with %s and lookup_range %" PRId64 "..%" PRId64,
              shipment->path, tlu_count_of(done.clips, "new Clip").text, done.lookup_range.lo,
              done.lookup_range.hi);
    return true;
}

static bool export_concrete(const TluOptions *options, const TluShipment *shipment,
                            GError **error) {
    return tlu_export_concrete(options->model, shipment, error);
}

// Each has one of the two functions.
static const struct {
    bool (*of_model)(const TluOptions *options, const TluShipment *shipment, GError **error);
    bool (*of_sites)(const TluShipment *shipment, GError **error);
    bool is_folder; // its export checks each file itself
    TluOutputKind kind;
} FORMATS[] = {
    [TLU_TO_ONNX] = {export_onnx, .kind = TLU_OUTPUT_MODEL},
    [TLU_TO_EZKL] = {export_ezkl, .is_folder = true},
    [TLU_TO_CONCRETE] = {export_concrete, .kind = TLU_OUTPUT_PYTHON},
    [TLU_TO_MLIR] = {.of_sites = tlu_export_mlir, .kind = TLU_OUTPUT_MLIR},
    [TLU_TO_HEADER] = {.of_sites = tlu_export_header, .kind = TLU_OUTPUT_HEADER},
    [TLU_TO_MEM] = {.of_sites = tlu_export_mem, .is_folder = true},
    [TLU_TO_THRESHOLDS] = {.of_sites = tlu_export_thresholds, .kind = TLU_OUTPUT_THRESHOLDS},
};

static bool spares_model(const TluOptions *options, GError **error) {
    if (!options->model || !g_file_test(options->output, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(TluOnnx) onnx = tlu_onnx_open(options->model, error);
    return onnx && tlu_output_spares(options->output, options->model, error) &&
           tlu_onnx_check_output(onnx, options->output, error);
}

static bool check_usage(const TluOptions *options, GError **error) {
    static const char *const USAGE = "export OUT.h5 --to FORMAT -o PATH [--model MODEL]";
    if (options->format < 0 || (FORMATS[options->format].of_model && !options->model))
        return tlu_bad_input(error, "give %s too: tluforge %s",
                             options->format < 0 ? "--to" : "--model", USAGE);
    if (!options->output)
        return tlu_bad_input(error, "say where to write the model: tluforge %s", USAGE);
    if (options->has_probes && options->format != TLU_TO_ONNX)
        return tlu_bad_input(error, "--probes is for --to onnx");
    if (options->site && FORMATS[options->format].of_model)
        return tlu_bad_input(
            error, "--to %s writes the whole model; --site is for mlir, header, mem and thresholds",
            TLU_FORMATS[options->format]);
    return FORMATS[options->format].is_folder ||
           (tlu_output_spares(options->output, options->input, error) &&
            spares_model(options, error) &&
            tlu_output_check(options->output, FORMATS[options->format].kind, error));
}

static void conclude(const TluOptions *options, const TluShipment *shipment) {
    bool is_encrypted = options->format == TLU_TO_CONCRETE || options->format == TLU_TO_MLIR;
    if (g_str_equal(tlu_verdict(shipment->plan, shipment->results), "fail"))
        tlu_print(stderr,
                  "tluforge: warning: the verdict in %s is fail; `tluforge inspect` says why",
                  options->input);
    if (is_encrypted && tlu_unchecked_outsides(shipment->plan))
        tlu_print(
            stderr,
            "tluforge: warning: the widths of %s rest on assumed ranges, and a value outside them gives a wrong answer unnoticed",
            tlu_count_of(tlu_unchecked_outsides(shipment->plan), "site").text);
    warn_of(shipment->plan->identities, "site", "rests on an assumed range");
    warn_of(shipment->omitted, "site", "is left out");
    tlu_print(stderr, "wrote %s, with %s", options->output,
              tlu_count_of(shipment->end - shipment->first - shipment->omitted->len, "site").text);
}

// An export of sites needs no model, but must not pass for that of another.
static bool check_model(const TluOptions *options, const TluPlan *plan, GError **error) {
    g_auto(TluOrigin) origin = {0};
    return !options->model || tlu_origin_open(&origin, options->model, plan, error);
}

bool tlu_command_export(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    g_autoptr(TluArtifact) artifact =
        check_usage(options, error) ? tlu_artifact_open_intact(options->input, error) : NULL;
    const TluPlan *plan = artifact ? tlu_artifact_plan(artifact) : NULL;
    int64_t site = plan && options->site ? tlu_find_site(options, plan, error) : 0;
    if (!plan || site < 0)
        return false;
    // The export for ezkl mends some failures, and so judges for itself.
    if (!options->allows_failed && options->format != TLU_TO_EZKL &&
        !tlu_export_check_verdict(plan, tlu_artifact_results(artifact), error))
        return false;
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluShipment shipment = {arena,
                            plan,
                            tlu_artifact_results(artifact),
                            tlu_artifact_store(artifact),
                            (guint)site,
                            options->site ? (guint)site + 1 : plan->sites->len,
                            options->output,
                            tlu_arena_array(arena, sizeof(TluRemark))};
    bool is_written = FORMATS[options->format].of_model
                          ? FORMATS[options->format].of_model(options, &shipment, error)
                          : check_model(options, plan, error) &&
                                FORMATS[options->format].of_sites(&shipment, error);
    if (is_written && options->format != TLU_TO_EZKL)
        conclude(options, &shipment);
    return is_written;
}
