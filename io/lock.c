#include "io/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"

// The ranks of a run that was killed can outlive their launcher by a moment.
enum { ATTEMPTS = 40, NAP_MICROSECONDS = 50000 };

struct TluLock {
    char *folder;
    int descriptor;
};

TluLock *tlu_lock_new(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, TLU_LOCK_FILE, NULL);
    if (!tlu_folder_make(folder, error))
        return NULL;
    TluLock lock = {.descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
    if (lock.descriptor < 0) {
        tlu_file_error(error, errno, "write", path);
        return NULL;
    }
    lock.folder = g_strdup(folder);
    return g_memdup2(&lock, sizeof lock);
}

void tlu_lock_free(TluLock *lock) {
    if (!lock)
        return;
    close(lock->descriptor);
    g_free(lock->folder);
    g_free(lock);
}

static bool set(const TluLock *lock, int command, short type, uint32_t part) {
    return fcntl(lock->descriptor, command,
                 &(struct flock){
                     .l_type = type, .l_whence = SEEK_SET, .l_start = part, .l_len = 1}) == 0;
}

bool tlu_lock_take(TluLock *lock, uint32_t part, bool waits, GError **error) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (set(lock, waits ? F_SETLKW : F_SETLK, F_WRLCK, part))
            return true;
        if (errno != EAGAIN && errno != EACCES)
            return tlu_system_error(error, "cannot lock %s: %s; use a file system that has locks",
                                    lock->folder, g_strerror(errno));
        g_usleep(NAP_MICROSECONDS);
    }
    return tlu_bad_input(error, "another run is using %s; wait for it, or name another folder",
                         lock->folder);
}

void tlu_lock_release(TluLock *lock, uint32_t part) {
    set(lock, F_SETLK, F_UNLCK, part);
}
