#include "src/base/mapping.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static TluStamp stamp_of(const struct stat *it) {
    return (TluStamp){(int64_t)it->st_ino,
                      it->st_size,
                      {it->st_mtim.tv_sec, it->st_ctim.tv_sec},
                      {it->st_mtim.tv_nsec, it->st_ctim.tv_nsec}};
}

TluMapping tlu_mapping_begin(TluArena *arena, const char *path) {
    g_autofree char *folder = g_get_current_dir();
    char *whole = g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
    struct stat status;
    return (TluMapping){NULL, tlu_arena_take(arena, whole),
                        stat(path, &status) == 0 ? stamp_of(&status) : (TluStamp){0}};
}

const TluMapping *tlu_mapping_find(const GArray *mappings, const void *address) {
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const TluMapping *it = &g_array_index(mappings, TluMapping, i);
        gsize size = 0;
        uintptr_t start = (uintptr_t)g_bytes_get_data(it->bytes, &size);
        if ((uintptr_t)address - start < size)
            return it;
    }
    return NULL;
}

bool tlu_mapping_check(const TluMapping *mapping, GError **error) {
    struct stat status;
    const TluStamp *then = &mapping->stamp;
    TluStamp now = stat(mapping->path, &status) == 0 ? stamp_of(&status) : *then;
    return now.inode != then->inode ||
           (now.size == then->size && now.seconds[0] == then->seconds[0] &&
            now.nanoseconds[0] == then->nanoseconds[0]) ||
           tlu_bad_input(error, "%s was changed while it was being read; run the command again",
                         mapping->path);
}

const char *tlu_mapping_reopen(TluArena *arena, const char *path, const TluStamp *stamp) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    struct stat status;
    TluStamp found = fstat(descriptor, &status) == 0 ? stamp_of(&status) : (TluStamp){.size = -1};
    GMappedFile *file = memcmp(&found, stamp, sizeof found) == 0
                            ? g_mapped_file_new_from_fd(descriptor, false, NULL)
                            : NULL;
    close(descriptor);
    return file ? g_mapped_file_get_contents(tlu_arena_own(arena, file, g_mapped_file_unref))
                : NULL;
}
