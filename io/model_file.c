#include "io/model_file.h"

#include "io/file.h"
#include "io/tflite/import.h"

static TluOnnx *import_tflite(const TluMapping *file, const char *path, GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_onnx_new(file->bytes, path);
    tlu_onnx_keep_file(onnx, file);
    onnx->is_translated = true;
    if ((onnx->model = tlu_tflite_import(onnx->arena, file->bytes, error)))
        return g_steal_pointer(&onnx);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

static TluOnnx *open_model(const char *path, bool is_in_place, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluMapping file = tlu_mapping_begin(arena, path);
    if (!(file.bytes = tlu_arena_own(arena, tlu_file_map(path, error), g_bytes_unref)))
        return NULL;
    g_autoptr(TluOnnx) onnx = tlu_is_tflite(file.bytes) ? import_tflite(&file, path, error)
                              : is_in_place ? tlu_onnx_parse_in_place(&file, path, error)
                                            : tlu_onnx_parse(file.bytes, path, error);
    return onnx && tlu_mapping_check(&file, error) ? g_steal_pointer(&onnx) : NULL;
}

TluOnnx *tlu_model_open(const char *path, GError **error) {
    return open_model(path, false, error);
}

TluOnnx *tlu_model_open_briefly(const char *path, GError **error) {
    return open_model(path, true, error);
}
