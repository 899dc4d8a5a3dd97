// The `export` command.
#include "backends/concrete/module.h"
#include "backends/ezkl/ezkl.h"
#include "backends/failed.h"
#include "backends/onnx/onnx.h"
#include "driver/net.h"
#include "verify/verdict.h"

#define USAGE "tluforge export OUT.h5 --to FORMAT -o PATH [--model MODEL]"

// What a format of the whole model is printed from.
typedef struct {
    const TluNet *net;
    TluOnnx *onnx; // NULL if there is no --model
} Model;

static void warn_of(TluDriver *driver, const GArray *remarks, const char *noun, const char *what) {
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *it = &g_array_index(remarks, TluRemark, i);
        tlu_driver_say(driver, TLU_WARNING, "%s '%s' %s: %s", noun, it->node, what, it->reason);
    }
}

static bool export_onnx(TluDriver *driver, Model model, const TluShipment *shipment,
                        GError **error) {
    GArray *foreign = tlu_arena_array(shipment->arena, sizeof(TluRemark));
    if (!tlu_export_onnx(model.net, model.onnx, shipment, driver->options->has_probes, foreign,
                         error))
        return false;
    warn_of(driver, foreign, "node", "is not standard ONNX, and stays as it was");
    return true;
}

static bool export_ezkl(TluDriver *driver, Model model, const TluShipment *shipment,
                        GError **error) {
    TluEzklExport done = {.risks = tlu_arena_array(shipment->arena, sizeof(TluRemark))};
    if (!tlu_export_ezkl(model.onnx->path, shipment->plan,
                         driver->options->allows_failed ? NULL : shipment->results, shipment->path,
                         &done, error))
        return false;
    warn_of(driver, done.risks, "node", "can fail under any settings");
    warn_of(driver, shipment->plan->skipped, "node", "was skipped, so its table is not checked");
    tlu_driver_say(driver, TLU_NOTE,
                   "wrote " TLU_EZKL_MODEL " and " TLU_EZKL_SETTINGS
                   " in %s, with %s and lookup_range %s",
                   shipment->path, tlu_count_of(done.clips, "new Clip").text,
                   tlu_span(done.lookup_range).text);
    return true;
}

static bool export_concrete(G_GNUC_UNUSED TluDriver *driver, Model model,
                            const TluShipment *shipment, GError **error) {
    return tlu_export_concrete(model.onnx->path, shipment, error);
}

// A format writes either the whole model, or each site on its own.
typedef struct {
    const char *name;
    bool (*of_model)(TluDriver *driver, Model model, const TluShipment *shipment, GError **error);
    bool (*of_sites)(const TluShipment *shipment, GError **error);
    TluOutputKind kind;
    bool is_folder;    // it checks each of its files itself
    bool is_encrypted; // no one can see that a value has left its range
    bool repairs;      // it mends some failures, and so judges the verdict itself
} Format;

static const Format FORMATS[] = {
    {"onnx", export_onnx, .kind = TLU_OUTPUT_MODEL},
    {"ezkl", export_ezkl, .is_folder = true, .repairs = true},
    {"concrete", export_concrete, .kind = TLU_OUTPUT_PYTHON, .is_encrypted = true},
    {"mlir", .of_sites = tlu_export_mlir, TLU_OUTPUT_MLIR, .is_encrypted = true},
    {"header", .of_sites = tlu_export_header, TLU_OUTPUT_HEADER},
    {"mem", .of_sites = tlu_export_mem, .is_folder = true},
    {"thresholds", .of_sites = tlu_export_thresholds, TLU_OUTPUT_THRESHOLDS},
};

static const Format *find_format(const char *name, GError **error) {
    const char *names[G_N_ELEMENTS(FORMATS) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        names[i] = FORMATS[i].name;
    int choice = tlu_parse_choice("to", name, names, error);
    return choice < 0 ? NULL : &FORMATS[choice];
}

static bool check_usage(const TluDriver *driver, const Format *format, GError **error) {
    const TluOptions *options = driver->options;
    if (options->has_probes && format->of_model != export_onnx)
        return tlu_bad_input(error, "--probes is for --to onnx");
    if (options->site && format->of_model)
        return tlu_bad_input(
            error, "--to %s writes the whole model; --site is for mlir, header, mem and thresholds",
            format->name);
    return true;
}

static void conclude(TluDriver *driver, const Format *format, const TluShipment *shipment) {
    const TluOptions *options = driver->options;
    if (g_str_equal(tlu_verdict(shipment->plan, shipment->results), "fail"))
        tlu_driver_say(driver, TLU_WARNING,
                       "the verdict in %s is fail; `tluforge inspect` says why", options->input);
    if (format->is_encrypted && tlu_unchecked_outsides(shipment->plan))
        tlu_driver_say(
            driver, TLU_WARNING,
            "the widths of %s rest on assumed ranges, and a value outside them gives a wrong answer unnoticed",
            tlu_count_of(tlu_unchecked_outsides(shipment->plan), "site").text);
    warn_of(driver, shipment->plan->identities, "site", "rests on an assumed range");
    warn_of(driver, shipment->omitted, "site", "is left out");
    tlu_driver_say(
        driver, TLU_NOTE, "wrote %s, with %s", options->output,
        tlu_count_of(shipment->end - shipment->first - shipment->omitted->len, "site").text);
}

bool tlu_command_export(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!options->format)
        return tlu_bad_input(error, "give --to too: " USAGE);
    const Format *format = find_format(options->format, error);
    g_autoptr(TluArtifact) artifact = format && check_usage(driver, format, error)
                                          ? tlu_artifact_open_intact(options->input, error)
                                          : NULL;
    const TluPlan *plan = artifact ? tlu_artifact_plan(artifact) : NULL;
    int64_t site = plan && options->site ? tlu_driver_find_site(driver, plan, error) : 0;
    if (!plan || site < 0)
        return false;
    if (!options->allows_failed && !format->repairs &&
        !tlu_export_check_verdict(plan, tlu_artifact_results(artifact), error))
        return false;
    Model model = {0};
    // An export of sites needs no model, but a model that is given must be the right one.
    if ((format->of_model || options->model) &&
        !(model.net = tlu_driver_net(driver, artifact, &model.onnx, error)))
        return false;
    if (!format->is_folder &&
        !tlu_driver_check_output(driver, options->output, format->kind, error))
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
    bool is_written = format->of_model ? format->of_model(driver, model, &shipment, error)
                                       : format->of_sites(&shipment, error);
    if (is_written && !format->repairs)
        conclude(driver, format, &shipment);
    return is_written;
}
