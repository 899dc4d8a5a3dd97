// An input is a text file, which is read as each kind in turn and applied to the fixture.
#include "io/spec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_write("in.txt", data, size);
    fuzz_command(tlu_command_plan, "fixture.onnx --ranges in.txt");
    fuzz_command(tlu_command_plan, "fixture.onnx --sites in.txt --write-sites out.yaml");
    fuzz_command(tlu_command_plan, "float.onnx --ezkl-settings in.txt --input-range -1:1");
    fuzz_command(tlu_command_sweep, "in.txt -o sweep --summarize");
    g_autoptr(GError) error = NULL;
    g_autoptr(TluPlan) plan = tlu_spec_read("in.txt", &(TluPolicy){.max_error = -1}, &error);
    if (fuzz_is_small(plan))
        fuzz_command(tlu_command_check, "in.txt");
    return 0;
}
