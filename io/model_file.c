#include "io/model_file.h"

#include "io/file.h"
#include "io/tflite/import.h"

static TluOnnx *import_tflite(GBytes *file, const char *path, GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_onnx_new(file, path);
    tlu_arena_own(onnx->arena, g_bytes_ref(file), g_bytes_unref);
    onnx->is_translated = true;
    if ((onnx->model = tlu_tflite_import(onnx->arena, file, error)))
        return g_steal_pointer(&onnx);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

TluOnnx *tlu_model_open(const char *path, GError **error) {
    g_autoptr(GBytes) file = tlu_file_map(path, error);
    return file ? (tlu_is_tflite(file) ? import_tflite : tlu_onnx_parse)(file, path, error) : NULL;
}

TluOnnx *tlu_model_open_briefly(const char *path, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluMapping file = tlu_mapping_begin(arena, path);
    if (!(file.bytes = tlu_arena_own(arena, tlu_file_map(path, error), g_bytes_unref)))
        return NULL;
    return tlu_is_tflite(file.bytes) ? import_tflite(file.bytes, path, error)
                                     : tlu_onnx_parse_in_place(&file, path, error);
}
