// Files that are mapped into memory, and that another process can map too.
#pragma once

#include <stdint.h>

#include "src/base/arena.h"
#include "src/base/error.h"

// Tells one state of one file from any other, on every node that shares its file system.
typedef struct {
    int64_t inode, size, seconds[2], nanoseconds[2]; // of its last change, and of its inode's
} TluStamp;

typedef struct {
    GBytes *bytes;
    const char *path; // absolute
    TluStamp stamp;
} TluMapping;

// Begins a mapping, whose bytes the caller then maps. If the file is replaced in between, no other
// process will take it for the same.
TluMapping tlu_mapping_begin(TluArena *arena, const char *path);

// Returns the one of the `mappings`, which may be NULL, that holds that address, or else NULL.
const TluMapping *tlu_mapping_find(const GArray *mappings, const void *address);

// Fails if the file has been written to since the mapping began, as its bytes may then be a
// mixture. A file that was replaced by another is still whole. The mapping itself may be gone.
bool tlu_mapping_check(const TluMapping *mapping, GError **error);

// Maps the file for as long as `arena` lasts. Returns NULL unless this process sees that very file.
const char *tlu_mapping_reopen(TluArena *arena, const char *path, const TluStamp *stamp);
