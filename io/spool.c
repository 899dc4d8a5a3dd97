#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <unistd.h>

#include "io/file.h"
#include "src/base/clock.h"

enum { BUFFER_BYTES = 1 << 20, READ_AHEAD_BYTES = 1 << 14 };
#define SYNC_SECONDS 5.0

typedef struct {
    uint32_t size, is_note;
    uint64_t checksum;
} Header;

struct TluSpool {
    TluTableStore store;
    const char *name; // for messages
    int descriptor;
    uint32_t seed;
    uint64_t written;
    GByteArray *unwritten, *cached; // the second holds the bytes last read,
    uint64_t cached_place;          // which start here in the file
    GArray *notes;                  // their places; NULL in a scratch spool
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

// It covers the place too, so that neither zeros nor a misplaced block can pass for a record.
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

// Those bytes of the file, or NULL if it is too short. Records are mostly read in the order in
// which they were written, so this reads ahead.
static const uint8_t *view(TluSpool *spool, uint64_t place, size_t size) {
    GByteArray *cached = spool->cached;
    if (place < spool->cached_place || place + size > spool->cached_place + cached->len) {
        g_byte_array_set_size(cached, (guint)MAX(size, READ_AHEAD_BYTES));
        ssize_t count = pread(spool->descriptor, cached->data, cached->len, (off_t)place);
        g_byte_array_set_size(cached, (guint)MAX(count, 0));
        spool->cached_place = place;
    }
    size_t offset = place - spool->cached_place;
    return offset + size <= cached->len ? cached->data + offset : NULL;
}

// The record's body, or NULL if it is damaged or cut short.
static const uint8_t *read_record(TluSpool *spool, uint64_t place, Header *header) {
    const uint8_t *bytes = view(spool, place, sizeof *header);
    if (!bytes)
        return NULL;
    memcpy(header, bytes, sizeof *header);
    const uint8_t *body = header->size <= MIN(spool->written - place, INT32_MAX)
                              ? view(spool, place + sizeof *header, header->size)
                              : NULL;
    return body && checksum(spool, *header, place, body) == header->checksum ? body : NULL;
}

static const uint8_t *read_back(TluSpool *spool, uint64_t place, Header *header, GError **error) {
    if (!flush(spool, error))
        return NULL;
    const uint8_t *body = read_record(spool, place, header);
    return body
               ? body
               : tlu_error_set(error, TLU_SYSTEM,
                               "the disk did not give back what was written for '%s'", spool->name);
}

static bool fetch(TluTableStore *store, const TluStored *table, TluPacked *packed, GError **error) {
    Header header = {0};
    const uint8_t *body = read_back((TluSpool *)store, table->place, &header, error);
    *packed = (TluPacked){table->type, table->entries, true, header.size, body};
    return body != NULL;
}

size_t tlu_spool_notes(const TluSpool *spool) {
    return spool->notes ? spool->notes->len : 0;
}

// The note is copied, so that its structures are aligned.
GByteArray *tlu_spool_recall(TluSpool *spool, size_t number, GError **error) {
    Header header;
    const uint8_t *body =
        read_back(spool, g_array_index(spool->notes, uint64_t, number), &header, error);
    return body ? g_byte_array_append(g_byte_array_new(), body, header.size) : NULL;
}

static TluSpool *new_spool(TluArena *arena, const char *name, int descriptor) {
    TluSpool spool = {{fetch},
                      tlu_arena_take(arena, g_strdup(name)),
                      descriptor,
                      .unwritten = tlu_arena_own(arena, g_byte_array_new(), g_byte_array_unref),
                      .cached = tlu_arena_own(arena, g_byte_array_new(), g_byte_array_unref),
                      .synced = tlu_now()};
    return tlu_arena_copy(arena, &spool, 1, sizeof spool);
}

TluSpool *tlu_spool_new(TluArena *arena, const char *output, GError **error) {
    TluDraft *file = tlu_arena_own(arena, tlu_draft_new(output, error), tlu_draft_free);
    if (!file)
        return NULL;
    unlink(file->path); // so that even a killed process leaves nothing
    g_clear_pointer(&file->path, g_free);
    return new_spool(arena, output, file->descriptor);
}

// A note needs the tables before it, so all that follows a torn record is dropped with it.
static bool drop_torn_end(TluSpool *spool, GError **error) {
    uint64_t place = 0;
    spool->written = (uint64_t)lseek(spool->descriptor, 0, SEEK_END);
    for (Header header; read_record(spool, place, &header); place += sizeof header + header.size)
        g_array_append_vals(spool->notes, &place, header.is_note);
    bool is_whole = spool->written == place; // ext4 makes a file that was truncated slow to close
    spool->written = place;
    g_byte_array_set_size(spool->cached, 0); // it may hold what is dropped
    return is_whole || ftruncate(spool->descriptor, (off_t)place) == 0 ||
           tlu_file_error(error, errno, "write", spool->name);
}

// The spool is changed in place, so through a link it could overwrite any file.
static bool check_own(const char *path, GError **error) {
    return tlu_file_check_replaceable(path, error) &&
           (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
            tlu_bad_input(error, "'%s' is a link; remove it, or name another folder", path));
}

TluSpool *tlu_spool_open(TluArena *arena, const char *path, const char *key, GError **error) {
    int descriptor = check_own(path, error) ? tlu_file_open(arena, path, O_APPEND, error) : -1;
    if (descriptor < 0)
        return NULL;
    TluSpool *spool = new_spool(arena, path, descriptor);
    spool->seed = libdeflate_crc32(0, key, strlen(key));
    spool->notes = tlu_arena_array(arena, sizeof(uint64_t));
    return drop_torn_end(spool, error) ? spool : NULL;
}

TluTableStore *tlu_spool_store(TluSpool *spool) {
    return &spool->store;
}
