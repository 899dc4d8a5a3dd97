// Mapped files that may be larger than the memory.
#pragma once

#include <stddef.h>

// Reading a mapped file should release its pages about this often, in bytes.
enum { TLU_RESIDENT_BYTES = 1 << 26 };

// Gives up the pages that hold these bytes, which are read from the file again if they are needed.
// They must lie in a read-only mapping of a file: any other memory would be lost.
void tlu_pages_release(const void *data, size_t size);
