#include "src/base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool tlu_memory_is_capped(void) {
    char mode = 0;
    int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    bool is_strict = file >= 0 && read(file, &mode, 1) == 1 && mode == '2';
    if (file >= 0)
        close(file);
    return is_strict || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA);
}

bool tlu_memory_has_room(size_t bytes) {
    void *probe = mmap(NULL, bytes + TLU_HEADROOM, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes + TLU_HEADROOM) == 0;
}
