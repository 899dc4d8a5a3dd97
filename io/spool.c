#include "io/spool.h"

#include <libdeflate.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"

enum { BUFFER_BYTES = 1 << 20, USUAL_RECORD_BYTES = 2048 };

typedef struct {
    uint32_t size, checksum;
} Header;

struct TluSpool {
    TluShelf shelf;
    TluDraft *file;
    uint64_t written;
    GByteArray *unwritten, *record;
};

static bool flush(TluSpool *spool, GError **error) {
    if (!tlu_draft_write(spool->file, spool->unwritten->data, spool->unwritten->len, error))
        return false;
    spool->written += spool->unwritten->len;
    g_byte_array_set_size(spool->unwritten, 0);
    return true;
}

bool tlu_spool_add(TluSpool *spool, const TluPacked *packed, TluStored *table, GError **error) {
    Header header = {(uint32_t)packed->size, libdeflate_crc32(0, packed->bytes, packed->size)};
    table->place = spool->written + spool->unwritten->len;
    g_byte_array_append(spool->unwritten, (const uint8_t *)&header, sizeof header);
    g_byte_array_append(spool->unwritten, packed->bytes, header.size);
    return spool->unwritten->len < BUFFER_BYTES || flush(spool, error);
}

// Reads up to `size` bytes into the record, and says whether they hold all that its header claims.
static bool read_record(TluSpool *spool, uint64_t place, size_t size, Header *header) {
    g_byte_array_set_size(spool->record, (guint)size);
    ssize_t count = pread(spool->file->descriptor, spool->record->data, size, (off_t)place);
    if (count < (ssize_t)sizeof *header)
        return false;
    memcpy(header, spool->record->data, sizeof *header);
    return sizeof *header + header->size <= (size_t)count;
}

static bool fetch(TluShelf *shelf, const TluStored *table, TluPacked *packed, GError **error) {
    TluSpool *spool = (TluSpool *)shelf;
    Header header = {0};
    if (!flush(spool, error))
        return false;
    bool is_whole = read_record(spool, table->place, USUAL_RECORD_BYTES, &header) ||
                    (header.size < spool->written &&
                     read_record(spool, table->place, sizeof header + header.size, &header));
    *packed = (TluPacked){table->type, table->entries, true, header.size,
                          spool->record->data + sizeof header};
    return (is_whole && libdeflate_crc32(0, packed->bytes, packed->size) == header.checksum) ||
           tlu_system_error(error, "the disk did not give back what was written beside '%s'",
                            spool->file->target);
}

TluSpool *tlu_spool_new(const char *output, GError **error) {
    TluDraft *file = tlu_draft_new(output, error);
    if (!file)
        return NULL;
    tlu_draft_unlink(file);
    TluSpool *spool = g_new(TluSpool, 1);
    *spool = (TluSpool){{fetch}, file, 0, g_byte_array_new(), g_byte_array_new()};
    return spool;
}

void tlu_spool_free(TluSpool *spool) {
    if (!spool)
        return;
    tlu_draft_free(spool->file);
    g_byte_array_unref(spool->unwritten);
    g_byte_array_unref(spool->record);
    g_free(spool);
}

TluShelf *tlu_spool_shelf(TluSpool *spool) {
    return &spool->shelf;
}
