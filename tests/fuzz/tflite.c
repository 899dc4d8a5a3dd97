// An input is a .tflite file. Most mutations change one aligned word, which is an offset, an index,
// an extent or a scale, since a change of the file's length would break every offset after it.
#include "io/onnx/model.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *words = "in.tflite -o out.h5";
    fuzz_write("in.tflite", data, size);
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    TluSettings settings = fuzz_start(arena, words)->options->settings;
    settings.lists_nodes = true;
    g_autoptr(TluPlan) plan = tlu_onnx_plan("in.tflite", &settings, NULL, NULL, &error);
    if (fuzz_is_small(plan) && fuzz_command(tlu_command_compile, words))
        fuzz_command(tlu_command_export,
                     "out.h5 --model in.tflite --allow-failed --to onnx -o out.onnx");
    fuzz_command(tlu_command_edit, "in.tflite -o edited.onnx --simplify");
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    if (size < sizeof(int32_t) || !fuzz_below(random, 4))
        return LLVMFuzzerMutate(data, size, fuzz_below(random, 8) ? MAX(size, 1) : most);
    void *word = data + fuzz_below(random, size / sizeof(int32_t)) * sizeof(int32_t);
    if (fuzz_below(random, 4))
        *(int32_t *)word = (int32_t)fuzz_integer(random, *(int32_t *)word);
    else
        *(float *)word = (float)fuzz_real(random, *(float *)word);
    return size;
}
