#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"
#include "src/base/clock.h"

enum { BUFFER_BYTES = 1 << 20, USUAL_RECORD_BYTES = 2048 };
#define SYNC_SECONDS 5.0

typedef struct {
    uint32_t size, is_note;
    uint64_t checksum;
} Header;

struct TluSpool {
    TluShelf shelf;
    char *name; // for messages
    int descriptor;
    uint32_t seed;
    uint64_t written;
    GByteArray *unwritten, *record;
    GArray *notes; // their places; NULL unless it lasts
    double synced;
};

static bool flush(TluSpool *spool, GError **error) {
    if (!tlu_file_write(spool->descriptor, spool->unwritten->data, spool->unwritten->len,
                        spool->name, error))
        return false;
    spool->written += spool->unwritten->len;
    g_byte_array_set_size(spool->unwritten, 0);
    return true;
}

// It covers the place too, so that neither zeros nor a block that strayed can pass for a record.
static uint32_t checksum(const TluSpool *spool, Header header, uint64_t place, const void *body) {
    header.checksum = place;
    return libdeflate_crc32(libdeflate_crc32(spool->seed, &header, sizeof header), body,
                            header.size);
}

static uint64_t append(TluSpool *spool, bool is_note, const void *body, size_t size) {
    uint64_t place = spool->written + spool->unwritten->len;
    Header header = {(uint32_t)size, is_note, 0};
    header.checksum = checksum(spool, header, place, body);
    g_byte_array_append(spool->unwritten, (const uint8_t *)&header, sizeof header);
    g_byte_array_append(spool->unwritten, body, header.size);
    return place;
}

bool tlu_spool_add(TluSpool *spool, const TluPacked *packed, TluStored *table, GError **error) {
    table->place = append(spool, false, packed->bytes, packed->size);
    return spool->unwritten->len < BUFFER_BYTES || flush(spool, error);
}

bool tlu_spool_note(TluSpool *spool, const GByteArray *note, GError **error) {
    if (!spool->notes)
        return true;
    append(spool, true, note->data, note->len);
    if (!flush(spool, error))
        return false;
    if (tlu_now() < spool->synced + SYNC_SECONDS)
        return true;
    bool is_synced =
        fdatasync(spool->descriptor) == 0 || tlu_file_error(error, errno, "write", spool->name);
    spool->synced = tlu_now();
    return is_synced;
}

// Reads up to `size` bytes into the record, and says whether they hold all that its header claims.
static bool read_bytes(TluSpool *spool, uint64_t place, size_t size, Header *header) {
    g_byte_array_set_size(spool->record, (guint)size);
    ssize_t count = pread(spool->descriptor, spool->record->data, size, (off_t)place);
    if (count < (ssize_t)sizeof *header)
        return false;
    memcpy(header, spool->record->data, sizeof *header);
    return sizeof *header + header->size <= (size_t)count;
}

// Leaves its body in the record, if it is whole.
static bool read_record(TluSpool *spool, uint64_t place, Header *header) {
    *header = (Header){0};
    if (!read_bytes(spool, place, USUAL_RECORD_BYTES, header) &&
        (header->size > MIN(spool->written - place, INT32_MAX) ||
         !read_bytes(spool, place, sizeof *header + header->size, header)))
        return false;
    g_byte_array_set_size(g_byte_array_remove_range(spool->record, 0, sizeof *header),
                          header->size);
    return checksum(spool, *header, place, spool->record->data) == header->checksum;
}

static bool read_back(TluSpool *spool, uint64_t place, GError **error) {
    Header header;
    return flush(spool, error) &&
           (read_record(spool, place, &header) ||
            tlu_system_error(error, "the disk did not give back what was written for '%s'",
                             spool->name));
}

static bool fetch(TluShelf *shelf, const TluStored *table, TluPacked *packed, GError **error) {
    TluSpool *spool = (TluSpool *)shelf;
    bool is_whole = read_back(spool, table->place, error);
    *packed =
        (TluPacked){table->type, table->entries, true, spool->record->len, spool->record->data};
    return is_whole;
}

size_t tlu_spool_notes(const TluSpool *spool) {
    return spool->notes ? spool->notes->len : 0;
}

const GByteArray *tlu_spool_recall(TluSpool *spool, size_t number, GError **error) {
    return read_back(spool, g_array_index(spool->notes, uint64_t, number), error) ? spool->record
                                                                                  : NULL;
}

static TluSpool *new_spool(const char *name, int descriptor) {
    TluSpool spool = {{fetch},
                      g_strdup(name),
                      descriptor,
                      .unwritten = g_byte_array_new(),
                      .record = g_byte_array_new(),
                      .synced = tlu_now()};
    return g_memdup2(&spool, sizeof spool);
}

TluSpool *tlu_spool_new(const char *output, GError **error) {
    g_autoptr(TluDraft) file = tlu_draft_new(output, error);
    if (!file)
        return NULL;
    TluSpool *spool = new_spool(output, file->descriptor);
    file->descriptor = -1; // it goes on with no name, so even a killed process leaves nothing
    return spool;
}

// A note needs the tables before it, so all that follows a torn record is dropped with it.
static bool drop_torn_end(TluSpool *spool) {
    uint64_t place = 0;
    spool->written = (uint64_t)lseek(spool->descriptor, 0, SEEK_END);
    for (Header header; read_record(spool, place, &header); place += sizeof header + header.size)
        g_array_append_vals(spool->notes, &place, header.is_note);
    bool is_whole = spool->written == place; // ext4 makes a file that was truncated slow to close
    spool->written = place;
    return is_whole || ftruncate(spool->descriptor, (off_t)place) == 0;
}

TluSpool *tlu_spool_open(const char *path, const char *key, GError **error) {
    g_autoptr(TluSpool) spool =
        new_spool(path, open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    spool->seed = libdeflate_crc32(0, key, strlen(key));
    spool->notes = g_array_new(false, false, sizeof(uint64_t));
    if (spool->descriptor >= 0 && drop_torn_end(spool))
        return g_steal_pointer(&spool);
    tlu_file_error(error, errno, "write", path);
    return NULL;
}

void tlu_spool_free(TluSpool *spool) {
    if (!spool)
        return;
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    g_clear_pointer(&spool->notes, g_array_unref);
    g_byte_array_unref(spool->unwritten);
    g_byte_array_unref(spool->record);
    g_free(spool->name);
    g_free(spool);
}

TluShelf *tlu_spool_shelf(TluSpool *spool) {
    return &spool->shelf;
}
