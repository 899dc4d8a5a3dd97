// The commands that write a model.
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/text.h"
#include "io/export/ezkl.h"
#include "io/export/onnx.h"
#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "verify/verdict.h"

static bool find_preprocessor(const TluOptions *options, const char **path, GError **error) {
    for (guint i = 0; i < options->edits->len; i++) {
        const TluEdit *edit = &g_array_index(options->edits, TluEdit, i);
        if (edit->kind == TLU_EDIT_GATHER_TO_MATMUL && *path)
            return tlu_bad_input(error,
                                 "--gather-to-matmul is given twice, and once does every Gather");
        *path = edit->kind == TLU_EDIT_GATHER_TO_MATMUL ? edit->argument : *path;
    }
    if (!*path)
        return true;
    if (tlu_paths_coincide(*path, options->output))
        return tlu_bad_input(error, "--gather-to-matmul and -o both name '%s'", *path);
    return tlu_output_check(*path, options->input, error);
}

bool tlu_command_edit(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    const char *second = NULL;
    if (!options->output)
        return tlu_bad_input(error,
                             "say where to write the model: tluforge edit MODEL -o OUT.onnx");
    if (!tlu_output_check(options->output, "", error) ||
        !find_preprocessor(options, &second, error))
        return false;
    if (options->edits->len == 0)
        return tlu_bad_input(error, "name an edit, such as --simplify; see `tluforge edit --help`");
    g_autoptr(TluOnnx) onnx = tlu_onnx_open(options->input, error);
    TluEditor *editor = onnx ? tlu_editor_new(onnx, options->allows_no_match) : NULL;
    size_t before = onnx ? onnx->model->graph->n_node : 0;
    if (!editor || !tlu_edit(editor, (TluEdit *)options->edits->data, options->edits->len, error) ||
        (editor->preprocessor && !tlu_onnx_save(onnx, editor->preprocessor, second, error)) ||
        !tlu_onnx_save(onnx, onnx->model, options->output, error))
        return false;
    for (guint i = 0; i < editor->warnings->len; i++)
        tlu_print(stderr, "tluforge: warning: %s", (char *)editor->warnings->pdata[i]);
    tlu_print(stderr, "wrote %s%s%s, with %s where there were %s", options->output,
              editor->preprocessor ? " and " : "", editor->preprocessor ? second : "",
              tlu_count_of(onnx->model->graph->n_node, "node").text, tlu_count(before).text);
    return true;
}

static void warn_of(const GArray *remarks, const char *what) {
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *it = &g_array_index(remarks, TluRemark, i);
        tlu_print(stderr, "tluforge: warning: node '%s' %s: %s", it->node, what, it->reason);
    }
}

static bool export_onnx(TluRun *run, TluArtifact *artifact, GError **error) {
    const TluOptions *options = run->options;
    const TluPlan *plan = tlu_artifact_plan(artifact);
    g_autoptr(GArray) foreign = g_array_new(false, false, sizeof(TluRemark));
    if (!tlu_output_check(options->output, options->model, error) ||
        !tlu_output_check(options->output, options->input, error) ||
        !tlu_export_onnx(options->model, plan, tlu_artifact_shelf(artifact), options->output,
                         options->has_probes, foreign, error))
        return false;
    if (g_str_equal(tlu_verdict(plan, tlu_artifact_results(artifact)), "fail"))
        tlu_print(stderr,
                  "tluforge: warning: the verdict in %s is fail; `tluforge inspect` says why",
                  options->input);
    warn_of(foreign, "is not standard ONNX, and stays as it was");
    tlu_print(stderr, "wrote %s, with a lookup or a rebase for each of %s", options->output,
              tlu_count_of(plan->sites->len, "site").text);
    return true;
}

static bool export_ezkl(TluRun *run, TluArtifact *artifact, GError **error) {
    const TluOptions *options = run->options;
    const TluPlan *plan = tlu_artifact_plan(artifact);
    g_autoptr(GArray) risks = g_array_new(false, false, sizeof(TluRemark));
    TluEzklExport done = {.risks = risks};
    if (!tlu_export_ezkl(options->model, plan, options->output, &done, error))
        return false;
    warn_of(risks, "can fail under any settings");
    warn_of(plan->skipped, "was skipped, so its table is not checked");
    tlu_print(stderr,
              "wrote " TLU_EZKL_MODEL " and " TLU_EZKL_SETTINGS
              " in %s, with %s and lookup_range %" PRId64 "..%" PRId64,
              options->output, tlu_count_of(done.clips, "new Clip").text, done.lookup_range.lo,
              done.lookup_range.hi);
    return true;
}

bool tlu_command_export(TluRun *run, GError **error) {
    static const char *const USAGE = "export OUT.h5 --to FORMAT --model MODEL -o PATH";
    const TluOptions *options = run->options;
    if (!options->format || !options->model)
        return tlu_bad_input(error, "give %s too: tluforge %s",
                             options->format ? "--model" : "--to", USAGE);
    if (!options->output)
        return tlu_bad_input(error, "say where to write the model: tluforge %s", USAGE);
    if (options->has_probes && g_ascii_strcasecmp(options->format, "onnx") != 0)
        return tlu_bad_input(error, "--probes is for --to onnx");
    g_autoptr(TluArtifact) artifact = tlu_artifact_open_intact(options->input, error);
    if (!artifact)
        return false;
    return (g_ascii_strcasecmp(options->format, "ezkl") == 0 ? export_ezkl
                                                             : export_onnx)(run, artifact, error);
}
