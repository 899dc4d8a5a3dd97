// Advice to the system about pages of memory.
#pragma once

#include <stddef.h>

// Reading a mapped file should release its pages about this often, in bytes.
enum { TLU_RESIDENT_BYTES = 1 << 26 };

// Gives up the pages that hold these bytes, which are read from the file again if they are needed.
// They must lie in a read-only mapping of a file: any other memory would be lost.
void tlu_pages_release(const void *data, size_t size);

// Asks for huge pages under memory that is about to be filled, which spares most of its faults.
void tlu_pages_enlarge(void *data, size_t size);
