#include "src/tables/pack.h"

#include <libdeflate.h>

#include "src/base/error.h"
#include "src/tables/deflate.h"

// libdeflate works a byte at a time near the end of a buffer, and the last few compressed bytes can
// be much of a table. This much room after both buffers keeps it in its fast loop.
enum { SLACK = 512 };

struct TluPacker {
    struct libdeflate_compressor *compressor;
    struct libdeflate_decompressor *decompressor;
    GByteArray *shuffled, *result;
};

TluPacker *tlu_packer_new(void) {
    TluPacker *packer = g_new(TluPacker, 1);
    *packer =
        (TluPacker){NULL, libdeflate_alloc_decompressor(), g_byte_array_new(), g_byte_array_new()};
    return packer;
}

void tlu_packer_free(TluPacker *packer) {
    if (!packer)
        return;
    libdeflate_free_compressor(packer->compressor);
    libdeflate_free_decompressor(packer->decompressor);
    g_byte_array_unref(packer->shuffled);
    g_byte_array_unref(packer->result);
    g_free(packer);
}

static uint8_t *room(GByteArray *buffer, size_t size) {
    return g_byte_array_set_size(buffer, (guint)size)->data;
}

// The shuffle puts all first bytes first, then all second bytes, which transposes a byte matrix.
static const uint8_t *transpose(const uint8_t *from, size_t rows, size_t columns,
                                GByteArray *buffer) {
    if (rows == 1 || columns == 1)
        return from;
    uint8_t *to = room(buffer, rows * columns);
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            to[column * rows + row] = from[row * columns + column];
    return to;
}

TluPacked tlu_pack(TluPacker *packer, const TluTable *table) {
    size_t size = tlu_table_bytes(table);
    if (table->type == TLU_FORM_WORDS) // a form's words are already compact
        return (TluPacked){table->type, table->entries, false, size, table->data};
    size_t bound = libdeflate_zlib_compress_bound(NULL, size);
    const uint8_t *shuffled =
        transpose(table->data, table->entries, tlu_type_size(table->type), packer->shuffled);
    uint8_t *bytes = room(packer->result, bound);
    size_t used = tlu_deflate_runs(shuffled, (uint32_t)size, bytes, size / 4);
    if (!used) { // the runs are short, so searching for longer patterns is worthwhile
        if (!packer->compressor)
            packer->compressor = libdeflate_alloc_compressor(TLU_DEFLATE_LEVEL);
        used = libdeflate_zlib_compress(packer->compressor, shuffled, size, bytes, bound);
    }
    return (TluPacked){table->type, table->entries, true, used, bytes};
}

bool tlu_unpack(TluPacker *packer, const TluPacked *packed, TluTable *table, GError **error) {
    *table = (TluTable){packed->type, packed->entries, packed->bytes};
    if (!packed->is_compressed || packed->type == TLU_FORM_WORDS)
        return true;
    size_t size = tlu_table_bytes(table), read = 0, written = 0;
    uint8_t *bytes =
        memcpy(room(packer->result, packed->size + SLACK), packed->bytes, packed->size);
    memset(bytes + packed->size, 0, SLACK);
    uint8_t *shuffled = room(packer->shuffled, size + SLACK);
    if (libdeflate_zlib_decompress_ex(packer->decompressor, bytes, packed->size + SLACK, shuffled,
                                      size + SLACK, &read, &written) != LIBDEFLATE_SUCCESS ||
        read != packed->size || written != size)
        return tlu_system_error(error, "a table was damaged on its way between ranks");
    table->data = transpose(shuffled, tlu_type_size(table->type), table->entries, packer->result);
    return true;
}
