// An input is the spool of a run on the fixture. It is read once as it is, and once with each
// record under a checksum made anew, so that the notes themselves are put to the test.
#include <unistd.h>

#include "io/hdf5/artifact.h"
#include "io/onnx/model.h"
#include "tests/fuzz/fuzz.h"

enum { HEADER_BYTES = 16 }; // its size, whether it is a note, and a checksum

static void write_anew(const uint8_t *data, size_t size) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    unlink("spool");
    TluSpool *spool = tlu_spool_open(arena, "spool", "key", NULL);
    for (uint32_t header[2]; size >= HEADER_BYTES; size -= HEADER_BYTES + header[0]) {
        memcpy(header, data, sizeof header);
        header[0] = (uint32_t)MIN(header[0], size - HEADER_BYTES);
        const uint8_t *body = data + HEADER_BYTES;
        if (header[1])
            tlu_spool_note(spool, &(GByteArray){(uint8_t *)body, header[0]}, NULL);
        else
            tlu_spool_add(spool, &(TluPacked){.size = header[0], .bytes = body}, &(TluStored){0},
                          NULL);
        data = body + header[0];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GError) error = NULL;
    fuzz_write("spool", data, size);
    tlu_spool_open(arena, "spool", "key", NULL);
    write_anew(data, size);
    TluDriver *driver = fuzz_start(
        arena, "fixture.onnx --sites fixture.yaml --ranges fixture.json --rebase up --json");
    g_autoptr(TluPlan) plan =
        tlu_onnx_plan("fixture.onnx", &driver->options->settings, NULL, driver->workers, NULL);
    TluSpool *spool = tlu_spool_open(arena, "spool", "key", NULL);
    const TluResults *results =
        tlu_driver_work(driver, &(TluJob){plan, .spool = spool, "fuzzing"}, &error);
    if (results && tlu_artifact_write("out.h5", NULL, plan, tlu_net_pack(plan, false), results,
                                      tlu_spool_store(spool), &error))
        tlu_driver_conclude(driver, plan, results);
    return 0;
}
