#include "src/tables/pack.h"

#include <libdeflate.h>

#include "src/base/error.h"

struct TluPacker {
    struct libdeflate_compressor *compressor;
    struct libdeflate_decompressor *decompressor;
    GByteArray *shuffled, *result;
};

TluPacker *tlu_packer_new(void) {
    TluPacker *packer = g_new(TluPacker, 1);
    *packer = (TluPacker){libdeflate_alloc_compressor(TLU_DEFLATE_LEVEL),
                          libdeflate_alloc_decompressor(), g_byte_array_new(), g_byte_array_new()};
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

// The shuffle puts all first bytes first, then all second bytes: it transposes a matrix of bytes.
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
    size_t bound = libdeflate_zlib_compress_bound(packer->compressor, size);
    const uint8_t *shuffled =
        transpose(table->data, table->entries, tlu_type_size(table->type), packer->shuffled);
    uint8_t *bytes = room(packer->result, bound);
    size = libdeflate_zlib_compress(packer->compressor, shuffled, size, bytes, bound);
    return (TluPacked){table->type, table->entries, true, size, bytes};
}

bool tlu_unpack(TluPacker *packer, const TluPacked *packed, TluTable *table, GError **error) {
    *table = (TluTable){packed->type, packed->entries, packed->bytes};
    if (!packed->is_compressed)
        return true;
    size_t size = tlu_table_bytes(table);
    uint8_t *shuffled = room(packer->shuffled, size);
    if (libdeflate_zlib_decompress(packer->decompressor, packed->bytes, packed->size, shuffled,
                                   size, NULL) != LIBDEFLATE_SUCCESS)
        return tlu_system_error(error, "a table was damaged on its way between ranks");
    table->data = transpose(shuffled, tlu_type_size(table->type), table->entries, packer->result);
    return true;
}
