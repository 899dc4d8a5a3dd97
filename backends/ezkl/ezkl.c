// Exports a model and settings for ezkl, under which no input within the ranges makes a proof fail.
//
// The printer is not trusted. What it prints is read back as any user's model would be, and the
// settings are made from what that finds. The artifact beside them is compiled from those two
// files.
#include <inttypes.h>

#include "backends/export.h"
#include "backends/ezkl/model.h"
#include "io/ezkl/read.h"
#include "io/file.h"
#include "io/json.h"
#include "io/onnx/model.h"
#include "io/text.h"
#include "verify/verdict.h"

#define MODEL_FILE "network.onnx"
#define SETTINGS_FILE "settings.json"
#define ARTIFACT_FILE "network.h5"

// One way to write the model.
typedef struct {
    TluEzklModel printed;
    TluOnnx *onnx;       // what was printed, read back
    const TluPlan *plan; // of that, under no limits
    TluEzklFile file;
    bool is_lowered_anew;
    GError *error;
} Candidate;

static void clear_candidate(Candidate *candidate) {
    g_clear_error(&candidate->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Candidate, clear_candidate)

static const char *path_of(const TluExportRequest *request, const char *file) {
    return tlu_arena_take(request->arena, g_build_filename(request->path, file, NULL));
}

static bool names_input(const TluNet *net, const char *name) {
    for (guint i = 0; i < net->inputs->len; i++)
        if (g_str_equal(((TluNetNode *)net->inputs->pdata[i])->name, name))
            return true;
    return !*name;
}

// The export's shapes are fixed, and it enforces every range but those of its inputs.
static TluSettings settings_for_export(const TluExportRequest *request) {
    TluSettings settings = request->plan->settings;
    const TluNet *net = request->net;
    GArray *ranges = tlu_arena_array(request->arena, sizeof(TluAssumption));
    for (size_t i = 0; i < settings.assumption_count; i++)
        g_array_append_vals(ranges, &settings.assumptions[i],
                            names_input(net, settings.assumptions[i].tensor));
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        g_array_append_vals(ranges, &(TluAssumption){node->name, 0, 1},
                            node->op == TLU_NET_ASSUME && node->variant == TLU_ASSUME_ONE_HOT);
    }
    settings.assumptions = (TluAssumption *)ranges->data;
    settings.assumption_count = ranges->len;
    settings.dimension_count = 0;
    settings.guesses_dimensions = settings.ezkl.repairs = false;
    settings.scheme = TLU_BY_AWAY;
    return settings;
}

static TluPlan *plan_of(const TluExportRequest *request, TluOnnx *onnx, const TluSettings *settings,
                        GError **error) {
    return tlu_arena_own(request->arena,
                         tlu_onnx_plan_opened(onnx, settings, NULL, request->workers, error),
                         tlu_plan_free);
}

static TluOnnx *read_back(const TluExportRequest *request, GBytes *bytes, GError **error) {
    return bytes ? tlu_arena_own(request->arena,
                                 tlu_onnx_parse(bytes, path_of(request, MODEL_FILE), error),
                                 tlu_onnx_free)
                 : NULL;
}

// With no limit left to pass, the risks that remain are those that no settings remove.
static Candidate print_candidate(const TluExportRequest *request, const TluPlan *plan,
                                 const TluNet *net) {
    const TluSettings *earlier = &request->plan->settings;
    TluSettings roomy = settings_for_export(request);
    roomy.ezkl = (TluEzklOptions){false, "{}", tlu_range_of_bits(54), .base = 2, 64};
    Candidate it = {0};
    if (plan->skipped->len) {
        const TluRemark *first = &g_array_index(plan->skipped, TluRemark, 0);
        tlu_error_set(&it.error, TLU_UNSUPPORTED, "node '%s' cannot be written for ezkl: %s",
                      first->node, first->reason);
    }
    if (it.error || !tlu_ezkl_print(request->arena, plan, net, earlier, &it.printed, &it.error))
        return it;
    g_autoptr(GBytes) bytes =
        tlu_onnx_pack(it.printed.model, path_of(request, MODEL_FILE), &it.error);
    it.onnx = read_back(request, bytes, &it.error);
    it.plan = it.onnx ? plan_of(request, it.onnx, &roomy, &it.error) : NULL;
    if (it.plan)
        tlu_ezkl_write(request->arena, earlier, it.plan, &it.printed.size, &it.file, &it.error);
    return it;
}

// Lowers a model again, with every repair.
static Candidate repair(const TluExportRequest *request, TluOnnx *onnx, TluSettings settings) {
    GError *error = NULL;
    settings.ezkl = (TluEzklOptions){.repairs = true, ""};
    settings.scheme = TLU_BY_AWAY;
    const TluPlan *plan = plan_of(request, onnx, &settings, &error);
    Candidate it = plan ? print_candidate(request, plan, plan->net) : (Candidate){.error = error};
    it.is_lowered_anew = true;
    return it;
}

static bool is_sound(const Candidate *candidate) {
    const TluPlan *plan = candidate->error ? NULL : candidate->plan;
    return plan && !plan->risks->len && !plan->skipped->len;
}

// The artifact's own net comes first, since it computes what ezkl would of the user's model.
static Candidate choose(const TluExportRequest *request) {
    const TluPlan *plan = request->plan;
    Candidate own = print_candidate(request, request->derived, request->net);
    g_auto(TluTally) total = tlu_results_total(request->plan, request->results);
    bool is_undefined = total.faults[TLU_UNDEFINED] && !plan->settings.policy.allows_undefined;
    bool may_improve = !is_sound(&own) || is_undefined ||
                       (request->derived->risks->len && own.file.is_table_the_cause);
    if (!may_improve || (!request->model && !own.onnx))
        return own;
    Candidate other = request->model && !plan->settings.ezkl.repairs
                          ? repair(request, request->model, plan->settings)
                      : own.onnx ? repair(request, own.onnx, settings_for_export(request))
                                 : (Candidate){.error = g_error_copy(own.error)};
    bool is_better = !is_sound(&own) ||
                     (is_sound(&other) && (is_undefined || other.file.logrows < own.file.logrows));
    clear_candidate(is_better ? &own : &other);
    return is_better ? other : own;
}

// ezkl's settings have no place for a mark, so the model that is written with them has their hash.
static const char MARK[] = "Exported by tluforge for the settings whose SHA-256 is ";

static char *mark_for(const char *settings) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, settings, -1);
    return g_strconcat(MARK, hash, NULL);
}

static bool holds(const char *path, const char *text) {
    g_autoptr(GBytes) file = tlu_file_map(path, NULL);
    return file && tlu_bytes_hold(g_bytes_get_data(file, NULL), g_bytes_get_size(file), text);
}

static bool is_compiled_from(const char *settings, const TluPlan *plan) {
    g_autoptr(json_t) found = json_loads(settings, 0, NULL),
                      recorded = json_loads(plan->settings.ezkl.text, 0, NULL);
    return json_equal(found, recorded);
}

// These are the names that ezkl gives its users' own files, so only an earlier export is replaced.
static bool check_earlier(const TluPlan *plan, const char *model_path, const char *settings_path,
                          const char *settings, GError **error) {
    g_autofree char *earlier = NULL;
    if (g_file_test(settings_path, G_FILE_TEST_EXISTS) &&
        !(earlier = tlu_text_read(settings_path, error)))
        return false;
    bool is_same = g_strcmp0(earlier, settings) == 0;
    g_autofree char *mark = earlier ? mark_for(earlier) : NULL;
    if (earlier && !is_same && is_compiled_from(earlier, plan))
        return tlu_bad_input(
            error, "'%s' has the settings that the artifact was compiled from; name another folder",
            settings_path);
    if (earlier && !is_same && !holds(model_path, mark))
        return tlu_output_refuse(settings_path, "as an export left it", error);
    return !g_file_test(model_path, G_FILE_TEST_EXISTS) || holds(model_path, MARK) ||
           tlu_output_refuse(model_path, "marked as an export", error);
}

static bool check_paths(const TluExportRequest *request, const char *settings, GError **error) {
    const char *model = path_of(request, MODEL_FILE), *path = path_of(request, SETTINGS_FILE);
    return tlu_output_spares(model, request->model ? request->model->path : NULL, error) &&
           tlu_output_check_writable(model, error) && tlu_output_check_writable(path, error) &&
           check_earlier(request->plan, model, path, settings, error);
}

static void report(TluExportRequest *request, const Candidate *chosen) {
    const TluEzklFile *file = &chosen->file;
    if (chosen->is_lowered_anew)
        tlu_export_note(
            request,
            "the model was lowered anew, so its outputs can differ by rounding from what ezkl makes of the original");
    for (guint i = 0; i < chosen->printed.repairs->len; i++) {
        const TluRemark *it = &g_array_index(chosen->printed.repairs, TluRemark, i);
        tlu_export_note(request, "node '%s': %s", it->node, it->reason);
    }
    request->summary = tlu_arena_printf(
        request->arena,
        MODEL_FILE ", " SETTINGS_FILE " and " ARTIFACT_FILE " in %s, with lookup_range %" PRId64
                   "..%" PRId64 " and logrows %d, which is set by %s",
        request->path, file->lookup_range.lo, file->lookup_range.hi, file->logrows, file->cause);
}

static bool stage(TluExportRequest *request, const Candidate *chosen, GError **error) {
    const char *text = chosen->file.text, *path = path_of(request, MODEL_FILE);
    TluSettings settings = settings_for_export(request);
    chosen->printed.model->doc_string = tlu_arena_take(request->arena, mark_for(text));
    g_autoptr(GBytes) bytes = tlu_onnx_pack(chosen->printed.model, path, error);
    TluOnnx *onnx = read_back(request, bytes, error);
    if (!onnx || !tlu_ezkl_parse(text, request->arena, &settings,
                                 tlu_arena_array(request->arena, sizeof(TluDimension)), error))
        return false;
    request->repaired_path = path_of(request, ARTIFACT_FILE);
    return (request->repaired = plan_of(request, onnx, &settings, error)) &&
           tlu_batch_make_folder(request->batch, request->path, error) &&
           check_paths(request, text, error) &&
           tlu_batch_add(request->batch, path_of(request, SETTINGS_FILE), text, strlen(text),
                         error) &&
           tlu_batch_add(request->batch, path, g_bytes_get_data(bytes, NULL),
                         g_bytes_get_size(bytes), error);
}

static bool write_ezkl(TluExportRequest *request, GError **error) {
    if (!tlu_is_ezkl(&request->plan->settings))
        return tlu_bad_input(
            error,
            "--to ezkl needs an artifact that follows ezkl's rules; compile with --ezkl-settings, or with --target ezkl and no option about tables or rebasing");
    g_auto(Candidate) chosen = choose(request);
    if (chosen.error && chosen.error->code != TLU_SYSTEM)
        return tlu_bad_input(error, "%s%s", chosen.error->message,
                             request->model ? "" : "; with --model it may be repaired");
    if (!tlu_propagate(error, g_steal_pointer(&chosen.error)) || !chosen.plan)
        return false;
    report(request, &chosen);
    return stage(request, &chosen, error);
}

const TluFormat TLU_EZKL_FORMAT = {"ezkl", write_ezkl, TLU_FROM_NET, .is_folder = true,
                                   .repairs = true};
