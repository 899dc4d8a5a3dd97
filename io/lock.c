#include "io/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "io/file.h"

// The ranks of a run that was killed can outlive their launcher by a moment.
enum { ATTEMPTS = 40, NAP_MICROSECONDS = 50000 };

bool tlu_lock_open(TluLock *lock, TluArena *arena, const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, TLU_LOCK_FILE, NULL);
    *lock = (TluLock){folder,
                      tlu_folder_make(folder, error) ? tlu_file_open(arena, path, 0, error) : -1};
    return lock->descriptor >= 0;
}

static bool set(const TluLock *lock, int command, short type, uint32_t part) {
    return fcntl(lock->descriptor, command,
                 &(struct flock){
                     .l_type = type, .l_whence = SEEK_SET, .l_start = part, .l_len = 1}) == 0;
}

bool tlu_lock_take(const TluLock *lock, uint32_t part, bool waits, GError **error) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (set(lock, waits ? F_SETLKW : F_SETLK, F_WRLCK, part))
            return true;
        if (errno != EAGAIN && errno != EACCES)
            return tlu_system_error(error, "cannot lock %s: %s; use a file system that has locks",
                                    lock->folder, strerror(errno));
        g_usleep(NAP_MICROSECONDS);
    }
    return tlu_bad_input(error, "another run is using %s; wait for it, or name another folder",
                         lock->folder);
}

void tlu_lock_release(const TluLock *lock, uint32_t part) {
    set(lock, F_SETLK, F_UNLCK, part);
}
