// Turns the errors inside into the statuses and messages of the public API.
#pragma once

#include "lib/tluforge.h"
#include "src/base/error.h"
#include "src/base/memory.h"

// Each keeps a text for tluforge_message, and takes its argument over. `error` may be NULL.
TluforgeStatus tlu_public_status(GError *error);
TluforgeStatus tlu_public_message(TluforgeStatus status, char *text);

// Returns TLUFORGE_BAD_INPUT with that message, if there is the memory to make it.
#define tlu_refuse(...)                                                                            \
    (tlu_memory_has_room(0) ? tlu_public_message(TLUFORGE_BAD_INPUT, g_strdup_printf(__VA_ARGS__)) \
                            : tlu_out_of_memory())

// It allocates nothing.
TluforgeStatus tlu_out_of_memory(void);
