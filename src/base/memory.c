#include "src/base/memory.h"

#include <fcntl.h>
#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static rlim_t limit_on(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool tlu_memory_is_capped(void) {
    char mode = 0;
    int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    bool is_strict = file >= 0 && read(file, &mode, 1) == 1 && mode == '2';
    if (file >= 0)
        close(file);
    return is_strict || MIN(limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA)) != RLIM_INFINITY;
}

bool tlu_memory_has_room(size_t bytes) {
    void *probe = mmap(NULL, bytes + TLU_HEADROOM, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes + TLU_HEADROOM) == 0;
}

static void on_fatal_log(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                         G_GNUC_UNUSED const char *message, void *leave) {
    ((void (*)(void))leave)();
}

void tlu_memory_watch(void (*leave)(void)) {
    if (!tlu_memory_has_room(0)) // GLib deadlocks if it cannot allocate the handler
        leave();
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_fatal_log, (void *)leave);
    // A thread's own heap reserves 64 MB of addresses, so allow only one for each gigabyte.
    if (limit_on(RLIMIT_AS) >> 40 == 0)
        mallopt(M_ARENA_MAX, 1 + (int)(limit_on(RLIMIT_AS) >> 30));
}
