#include "src/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// If it fails the pages merely stay.
void tlu_pages_release(const void *data, size_t size) {
    size_t before = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    if (size)
        madvise((char *)data - before, before + size, MADV_DONTNEED);
}
