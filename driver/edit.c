// The `edit` command.
#include "driver/driver.h"
#include "io/file.h"
#include "io/model_file.h"

static bool find_preprocessor(const TluOptions *options, const char **path, GError **error) {
    for (guint i = 0; i < options->edits->len; i++) {
        const TluEdit *edit = &g_array_index(options->edits, TluEdit, i);
        if (edit->kind == TLU_EDIT_GATHER_TO_MATMUL && *path)
            return tlu_bad_input(
                error, "--gather-to-matmul is given twice, but once is enough for every Gather");
        *path = edit->kind == TLU_EDIT_GATHER_TO_MATMUL ? edit->argument : *path;
    }
    if (!*path)
        return true;
    if (tlu_paths_coincide(*path, options->output))
        return tlu_bad_input(error, "--gather-to-matmul and -o both name '%s'", *path);
    return tlu_output_spares(*path, options->input, error);
}

// An ONNX model may be edited in place.
static bool check_output(const TluOnnx *onnx, const char *path, GError **error) {
    if (onnx->is_translated &&
        (tlu_file_is_same(path, onnx->path) || g_str_has_suffix(path, ".tflite")))
        return tlu_bad_input(
            error,
            "edit writes a TFLite model's ops in an ONNX file, which only tluforge reads; name an output that ends in .onnx");
    return tlu_onnx_check_output(onnx, path, error) &&
           (tlu_file_is_same(path, onnx->path) ? tlu_output_check_writable(path, error)
                                               : tlu_output_check(path, TLU_OUTPUT_MODEL, error));
}

bool tlu_command_edit(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    const char *second = NULL;
    if (!find_preprocessor(options, &second, error))
        return false;
    if (options->edits->len == 0)
        return tlu_bad_input(error, "name an edit, such as --simplify; see `tluforge edit --help`");
    g_autoptr(TluOnnx) onnx = tlu_model_open(options->input, error);
    if (!onnx || !check_output(onnx, options->output, error) ||
        (second && !check_output(onnx, second, error)))
        return false;
    g_autoptr(TluBatch) batch = tlu_batch_new();
    size_t before = onnx->model->graph->n_node;
    const TluEditor *editor = tlu_edit(onnx, options->edits, options->allows_no_match, error);
    if (!editor ||
        (editor->preprocessor &&
         !tlu_onnx_stage(onnx, editor->preprocessor, second, batch, error)) ||
        !tlu_onnx_stage(onnx, onnx->model, options->output, batch, error) ||
        !tlu_batch_commit(batch, error))
        return false;
    for (guint i = 0; i < editor->warnings->len; i++)
        tlu_driver_say(driver, TLU_WARNING, "%s", (char *)editor->warnings->pdata[i]);
    tlu_driver_say(driver, TLU_NOTE, "wrote %s%s%s, with %s where there were %s", options->output,
                   editor->preprocessor ? " and " : "", editor->preprocessor ? second : "",
                   tlu_count_of(onnx->model->graph->n_node, "node").text, tlu_count(before).text);
    return true;
}
