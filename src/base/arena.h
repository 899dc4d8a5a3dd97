// Memory that is released all at once. The pieces of a graph or a plan point to each other and
// share one lifetime, so they belong to an arena and none is freed alone.
#pragma once

#include "src/base/error.h"

typedef struct TluArena TluArena;

TluArena *tlu_arena_new(void);
void tlu_arena_free(TluArena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluArena, tlu_arena_free)

// Zeroed memory, for sizes in proportion to what is in memory already.
void *tlu_arena_alloc(TluArena *arena, size_t count, size_t size);
#define tlu_new(arena, Type, count) ((Type *)tlu_arena_alloc(arena, count, sizeof(Type)))

// Zeroed memory, for sizes that an input file can choose. Returns NULL if the size is beyond
// TLU_MAX_ARRAY_BYTES or would use up the memory, and the arena remembers that for tlu_arena_check.
void *tlu_arena_try_alloc(TluArena *arena, size_t count, size_t size);
#ifndef TLU_MAX_ARRAY_BYTES
#define TLU_MAX_ARRAY_BYTES ((size_t)1 << 32)
#endif

// Fails if any tlu_arena_try_alloc has failed. What was computed since then must be discarded.
bool tlu_arena_check(const TluArena *arena, GError **error);

void *tlu_arena_copy(TluArena *arena, const void *data, size_t count, size_t size);
const char *tlu_arena_printf(TluArena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A copy of `text` with anything that is not UTF-8 replaced. NULL reads as empty.
const char *tlu_arena_text(TluArena *arena, const char *text);

// Has `destroy` called on `object`, unless that is NULL, when the arena is freed. Returns `object`.
void *tlu_arena_adopt(TluArena *arena, void *object, GDestroyNotify destroy);
#define tlu_arena_own(arena, object, destroy)                                                      \
    tlu_arena_adopt(arena, object, (GDestroyNotify)(destroy))

// The same for memory from g_malloc, such as a string that GLib made.
#define tlu_arena_take(arena, memory) tlu_arena_adopt(arena, memory, g_free)

// An empty, growing array of zero-filled elements that belongs to the arena.
GArray *tlu_arena_array(TluArena *arena, size_t element_size);

// An empty array of pointers, and an empty hash table with string keys, that belong to the arena.
GPtrArray *tlu_arena_pointers(TluArena *arena);
GHashTable *tlu_arena_names(TluArena *arena);

// A hint that about this much is soon to be allocated.
void tlu_arena_expect(TluArena *arena, size_t bytes);
