#include "io/model_file.h"

#include "io/file.h"
#include "io/tflite/import.h"

TluOnnx *tlu_model_open(const char *path, GError **error) {
    g_autoptr(GBytes) file = tlu_file_map(path, error);
    if (!file || !tlu_is_tflite(file))
        return file ? tlu_onnx_parse(file, path, error) : NULL;
    g_autoptr(TluOnnx) onnx = tlu_onnx_new(file, path);
    tlu_arena_own(onnx->arena, g_bytes_ref(file), g_bytes_unref);
    onnx->is_translated = true;
    if ((onnx->model = tlu_tflite_import(onnx->arena, file, error)))
        return g_steal_pointer(&onnx);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}
