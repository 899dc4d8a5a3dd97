#include "src/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_BYTES = 1 << 21 };

// A failure is harmless: the pages stay in memory.
void tlu_pages_release(const void *data, size_t size) {
    size_t before = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    if (size)
        madvise((char *)data - before, before + size, MADV_DONTNEED);
}

// A failure is harmless: the pages keep their usual size.
void tlu_pages_enlarge(void *data, size_t size) {
    size_t before = -(uintptr_t)data % HUGE_PAGE_BYTES;
    if (size >= before + HUGE_PAGE_BYTES)
        madvise((char *)data + before, size - before, MADV_HUGEPAGE);
}
