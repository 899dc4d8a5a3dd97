#include "src/base/numbering.h"

#include <libdeflate.h>

typedef struct {
    uint32_t hash, number; // the hash comes first, where g_int_hash reads it
    const void *bytes;
    size_t size;
} Key;

static gboolean are_equal(const void *left, const void *right) {
    const Key *a = left, *b = right;
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

TluNumbering tlu_numbering_new(TluArena *arena) {
    GHashTable *keys = g_hash_table_new(g_int_hash, are_equal);
    return (TluNumbering){arena, tlu_arena_own(arena, keys, g_hash_table_unref)};
}

uint32_t tlu_number_of(TluNumbering numbering, const void *key, size_t size, uint32_t fresh) {
    Key sought = {libdeflate_crc32(0, key, size), fresh, key, size};
    const Key *known = g_hash_table_lookup(numbering.keys, &sought);
    if (known)
        return known->number;
    sought.bytes = tlu_arena_copy(numbering.arena, key, size, 1);
    g_hash_table_add(numbering.keys, tlu_arena_copy(numbering.arena, &sought, 1, sizeof sought));
    return fresh;
}
