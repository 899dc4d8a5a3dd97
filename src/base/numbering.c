// Rank 0 looks up every cell here several times, and no other rank can help it. So this is a table
// of its own, with linear probing, which takes a third of the time of a GHashTable and a CRC.
#include "src/base/numbering.h"

#include <stdint.h>
#include <string.h>

enum { FIRST_SLOTS = 64 };

typedef struct {
    uint32_t number, size;
    char bytes[];
} Key;

struct TluNumbering {
    TluArena *arena;
    size_t count, slots; // of which there is a power of two, and at most half are taken
    uint32_t *hashes;    // 0 in an empty slot
    const Key **keys;
};

static uint32_t hash_of(const char *bytes, size_t size) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = size, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = (hash ^ hash >> 29 ^ word) * golden;
    }
    while (size--)
        hash = (hash ^ hash >> 29 ^ (uint8_t)bytes[size]) * golden;
    return MAX((uint32_t)((hash ^ hash >> 32) * golden >> 32), 1);
}

static void clear(void *numbering) {
    g_free(((TluNumbering *)numbering)->hashes);
    g_free(((TluNumbering *)numbering)->keys);
}

static void grow(TluNumbering *self) {
    TluNumbering old = *self;
    self->slots = MAX(2 * old.slots, FIRST_SLOTS);
    self->hashes = g_new0(uint32_t, self->slots);
    self->keys = g_new(const Key *, self->slots);
    for (size_t from = 0; from < old.slots; from++) {
        if (!old.hashes[from])
            continue;
        size_t to = old.hashes[from] & (self->slots - 1);
        while (self->hashes[to])
            to = (to + 1) & (self->slots - 1);
        self->hashes[to] = old.hashes[from];
        self->keys[to] = old.keys[from];
    }
    clear(&old);
}

TluNumbering *tlu_numbering_new(TluArena *arena) {
    TluNumbering *self = tlu_new(arena, TluNumbering, 1);
    self->arena = arena;
    return tlu_arena_adopt(arena, self, clear);
}

uint32_t tlu_number_of(TluNumbering *numbering, const void *key, size_t size, uint32_t fresh) {
    if (2 * numbering->count >= numbering->slots)
        grow(numbering);
    uint32_t hash = hash_of(key, size);
    size_t mask = numbering->slots - 1, at = hash & mask;
    for (; numbering->hashes[at]; at = (at + 1) & mask) {
        const Key *known = numbering->hashes[at] == hash ? numbering->keys[at] : NULL;
        if (known && known->size == size && (!size || memcmp(known->bytes, key, size) == 0))
            return known->number;
    }
    Key *copy = tlu_arena_alloc(numbering->arena, 1, sizeof *copy + size);
    *copy = (Key){fresh, (uint32_t)size};
    if (size)
        memcpy(copy->bytes, key, size);
    numbering->hashes[at] = hash;
    numbering->keys[at] = copy;
    numbering->count++;
    return fresh;
}
