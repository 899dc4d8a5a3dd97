// Whether the system can refuse this process memory, and whether it is about to.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { TLU_HEADROOM = 8 << 20 }; // bytes that are left for allocations which cannot fail softly

#define TLU_OUT_OF_MEMORY "out of memory or threads; raise the limit on them"

// Whether a limit on the process, or strict accounting, can make even a small allocation fail.
bool tlu_memory_is_capped(void);

// Whether that many bytes could be allocated now, with TLU_HEADROOM to spare.
bool tlu_memory_has_room(size_t bytes);

// For a process that is tluforge's own: GLib calls `leave`, which must not return, where it would
// trap for want of memory or threads.
void tlu_memory_watch(void (*leave)(void));
