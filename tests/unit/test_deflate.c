// The encoder of runs, against libdeflate's decoder.
#include <glib.h>
#include <libdeflate.h>

#include "src/tables/deflate.h"
#include "tests/shim/shim.h"

static void expect_round_trip(const GByteArray *data, size_t room, bool must_fit) {
    g_autofree uint8_t *packed = g_malloc(room), *back = g_malloc(data->len);
    size_t size = tlu_deflate_runs(data->data, data->len, packed, room);
    struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
    bool is_whole = libdeflate_zlib_decompress(decoder, packed, size, back, data->len, NULL) ==
                        LIBDEFLATE_SUCCESS &&
                    memcmp(back, data->data, data->len) == 0;
    EXPECT_THAT(size <= room && (size ? is_whole : !must_fit), "%u bytes in room for %zu",
                data->len, room);
    libdeflate_free_decompressor(decoder);
}

static void append_run(GByteArray *data, int value, int length) {
    g_byte_array_set_size(data, data->len + (guint)length);
    memset(data->data + data->len - length, value, (size_t)length);
}

TEST(Deflate, EveryLengthOfRunAndEveryByte) {
    for (int length = 1; length < 800; length++) {
        g_autoptr(GByteArray) data = g_byte_array_new();
        append_run(data, length % 256, length);
        expect_round_trip(data, 40, true);
    }
}

TEST(Deflate, RandomRunsFitOrAreRefused) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 2000 && !shim_failed(); trial++) {
        g_autoptr(GByteArray) data = g_byte_array_new();
        for (int runs = g_rand_int_range(random, 1, 40); runs > 0; runs--)
            append_run(data, g_rand_int_range(random, 0, 256),
                       g_rand_int_range(random, 1, trial % 2 ? 6 : 900));
        expect_round_trip(data, 1000, true);
        expect_round_trip(data, (size_t)g_rand_int_range(random, 1, 200), false);
    }
}
