// A model and settings for ezkl, under which no input within the verified ranges leaves a limit. It
// adds Clips to the user's own model, and analyses that again.
#include <inttypes.h>

#include "backends/export.h"
#include "io/ezkl.h"
#include "io/file.h"
#include "io/json.h"
#include "io/onnx/make.h"
#include "io/onnx/model.h"
#include "io/onnx/prune.h"
#include "io/onnx/spell.h"
#include "io/text.h"
#include "src/ops/op.h"
#include "src/program/interval.h"

#define MODEL_FILE "network.onnx"
#define SETTINGS_FILE "settings.json"
#define FAR (INT64_C(1) << 53)

typedef struct {
    TluMaker *maker;
    int opset;
    const TluFixedOptions *fixed;
    TluEzklChanges changes;
    uint32_t clips;
} Clipper;

static bool is_flat(const TluProgram *program, int64_t a, int64_t b) {
    g_autofree TluInterval *scratch = g_new(TluInterval, program->length);
    TluInterval x = tlu_interval((double)MIN(a, b), (double)MAX(a, b));
    TluInterval y = tlu_interval_run(program, &x, NULL, scratch);
    return y.lo == y.hi && !y.maybe_nan;
}

// Finds a value of `type` past which the lookup no longer changes, in that direction. It is
// infinite if there is none.
static double saturation(const TluProgram *program, int64_t direction, int scale, TluType type) {
    int64_t flat = FAR / 2, steep = -FAR / 2;
    if (!is_flat(program, direction * flat, direction * FAR))
        return (double)direction * INFINITY;
    while (flat - steep > 1) {
        int64_t middle = steep + (flat - steep) / 2;
        *(is_flat(program, direction * middle, direction * FAR) ? &flat : &steep) = middle;
    }
    double limit = ldexp((double)flat, -scale);
    if (tlu_round(limit, tlu_type_precision(type)) != limit)
        limit = limit > 0 ? ldexp(2, ilogb(limit)) : 0;
    return (double)direction * tlu_round(limit, tlu_type_precision(type));
}

static const char *clip(Clipper *self, const char *x, TluType type, const double *limits) {
    const char *inputs[] = {x, "", ""};
    Onnx__NodeProto *node = tlu_make_node(self->maker, "Clip", inputs,
                                          self->opset < 11      ? 1
                                          : isfinite(limits[1]) ? 3
                                                                : 2);
    for (int k = 0; k < 2; k++)
        if (isfinite(limits[k]) && self->opset < 11)
            tlu_make_attribute(
                self->maker, node,
                &(TluAttribute){k ? "max" : "min", TLU_ATTRIBUTE_FLOAT,
                                .tensor = tlu_field_scalar(self->maker->arena, limits[k])});
        else if (isfinite(limits[k]))
            node->input[k + 1] = (char *)tlu_make_number(self->maker, type, limits[k]);
    return node->output[0];
}

// A Softmax subtracts its greatest input, so doing that beforehand changes nothing.
static const char *below_greatest(Clipper *self, const TluNode *softmax, const char *x) {
    int rank = softmax->inputs[0]->shape.rank, count = 0;
    int64_t axes[TLU_MAX_RANK],
        first = (tlu_node_int(softmax, "axis", self->opset < 13 ? 1 : -1) + rank) % rank;
    for (int64_t axis = first; axis < (self->opset < 13 ? rank : first + 1); axis++)
        axes[count++] = axis;
    const char *inputs[] = {x, self->opset < 18 ? NULL : tlu_make_list(self->maker, axes, count)};
    Onnx__NodeProto *greatest =
        tlu_make_node(self->maker, "ReduceMax", inputs, self->opset < 18 ? 1 : 2);
    if (self->opset < 18)
        tlu_make_ints(self->maker, greatest, "axes", axes, count);
    self->changes.has_new_maxima = true;
    return TLU_MAKE(self->maker, "Sub", x, tlu_make_int(self->maker, greatest, "keepdims", 1));
}

static void clip_before(Clipper *self, const TluNode *lookup) {
    const TluNode *own = lookup->fused->pdata[0], *whole = own->origin ? own->origin : own;
    bool is_softmax = own->op->primitive == TLU_EXP && g_str_has_suffix(whole->op_type, "Softmax");
    uint32_t variable = own->inputs[0]->is_constant;
    const TluValue *x = own->inputs[variable];
    int scale = x->fixed ? x->fixed->last.scale : 0;
    // At any other scale ezkl would rescale around the Clip, and the outputs would change.
    if ((own->origin && !is_softmax) || lookup->input_count > 1 ||
        scale < self->fixed->param_scale || scale > self->fixed->target)
        return;
    double limits[] = {saturation(lookup->program, -1, scale, x->type),
                       saturation(lookup->program, 1, scale, x->type)};
    if (!(limits[0] < limits[1]) || (isinf(limits[0]) && isinf(limits[1])))
        return;
    char **input = &((Onnx__NodeProto *)whole->message)->input[variable];
    *input = (char *)clip(self, is_softmax ? below_greatest(self, whole, *input) : *input, x->type,
                          limits);
    self->changes.clipped += (double)MAX(tlu_shape_count(&x->shape), 1);
    self->clips++;
}

static bool add_clips(Clipper *self, TluOnnx *onnx, const TluGraph *graph, GError **error) {
    Onnx__GraphProto *proto = onnx->model->graph;
    self->opset = graph->opset;
    self->maker = tlu_maker_new(onnx->arena, proto);
    for (size_t i = 0; i < proto->n_node; i++)
        g_ptr_array_add(self->maker->nodes, proto->node[i]);
    for (guint i = 0; i < graph->nodes->len; i++)
        if (((TluNode *)graph->nodes->pdata[i])->op == &TLU_LOOK_UP)
            clip_before(self, graph->nodes->pdata[i]);
    tlu_maker_finish(self->maker, onnx->model);
    return tlu_onnx_prune(onnx->arena, proto, TLU_PRUNE_NOTHING, error);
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

static bool write_files(const TluExportRequest *request, const char *settings, GError **error) {
    TluOnnx *onnx = request->model;
    g_autofree char *model_path = g_build_filename(request->path, MODEL_FILE, NULL);
    g_autofree char *settings_path = g_build_filename(request->path, SETTINGS_FILE, NULL);
    g_autofree char *mark = mark_for(settings);
    const char *own = onnx->model->doc_string ? onnx->model->doc_string : "";
    onnx->model->doc_string =
        (char *)tlu_arena_printf(onnx->arena, "%s%s%s", own, *own ? "\n" : "", mark);
    g_autoptr(TluBatch) batch = tlu_batch_new();
    return tlu_batch_make_folder(batch, request->path, error) &&
           tlu_output_spares(model_path, onnx->path, error) &&
           tlu_output_check_writable(model_path, error) &&
           tlu_output_check_writable(settings_path, error) &&
           check_earlier(request->plan, model_path, settings_path, settings, error) &&
           tlu_batch_add(batch, settings_path, settings, strlen(settings), error) &&
           tlu_onnx_stage(onnx, onnx->model, model_path, batch, error) &&
           tlu_batch_commit(batch, error);
}

// Judges the verdict as it is once ezkl's limits are widened. That mends all but the risks that are
// `left`, and each lookup's overflows, unless they pass the width that --limit-bits allows.
static bool check_mended(const TluExportRequest *request, GArray *left, GError **error) {
    g_autoptr(GArray) tallies = g_array_copy(request->results->tallies);
    TluPlan plan = *request->plan;
    TluResults results = *request->results;
    TluRange limit = tlu_range_of_bits(plan.settings.limit_bits ? plan.settings.limit_bits : 64);
    plan.risks = left;
    results.tallies = tallies;
    for (guint i = 0; i < plan.sites->len; i++) {
        const TluSite *site = tlu_plan_site(&plan, i);
        TluRange domain =
            tlu_range_hull(site->inputs[0].domain, site->inputs[site->program.inputs - 1].domain);
        if (tlu_site_is_lookup(site) && tlu_range_covers(limit, domain))
            tlu_results_tally(&results, i)->faults[TLU_OVERFLOW] = 0;
    }
    return request->allows_failed || tlu_export_check_verdict(&plan, &results, error);
}

static bool write_ezkl(TluExportRequest *request, GError **error) {
    const TluPlan *plan = request->plan;
    TluOnnx *onnx = request->model;
    if (!tlu_is_ezkl(&plan->settings))
        return tlu_bad_input(
            error,
            "--to ezkl revises ezkl's own settings; make them with its gen_settings, and compile with --ezkl-settings");
    g_autoptr(TluGraph) graph = tlu_onnx_graph(onnx, &plan->settings, error);
    Clipper clipper = {.fixed = &plan->settings.fixed};
    // With no limit left to pass, the risks that remain are those that no settings remove.
    TluSettings roomy = plan->settings;
    roomy.ezkl.lookup_range = (TluRange){-FAR, FAR};
    roomy.ezkl.legs = 64;
    g_autoptr(TluPlan) clipped = graph && add_clips(&clipper, onnx, graph, error)
                                     ? tlu_onnx_plan_opened(onnx, &roomy, plan, NULL, error)
                                     : NULL;
    if (!clipped)
        return false;
    tlu_onnx_fix_interface(onnx->arena, graph, onnx->model);
    TluRange lookups = clipper.changes.lookups = clipped->ezkl_needs.lookups;
    clipper.changes.reach = clipped->ezkl_needs.reach;
    g_autofree char *settings = tlu_ezkl_revise(&plan->settings.ezkl, &clipper.changes, error);
    tlu_export_warn(request, clipped->risks, "node", "can fail under any settings");
    tlu_export_warn(request, plan->skipped, "node", "was skipped, so its table is not checked");
    request->summary = tlu_arena_printf(
        request->arena,
        MODEL_FILE " and " SETTINGS_FILE " in %s, with %u new Clip%s and lookup_range %" PRId64
                   "..%" PRId64,
        request->path, clipper.clips, clipper.clips == 1 ? "" : "s", lookups.lo, lookups.hi);
    return settings && check_mended(request, clipped->risks, error) &&
           write_files(request, settings, error);
}

const TluFormat TLU_EZKL_FORMAT = {"ezkl", write_ezkl, TLU_FROM_MODEL, .is_folder = true,
                                   .repairs = true};
