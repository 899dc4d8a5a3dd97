#include "src/base/arena.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/base/pages.h"

// Under AddressSanitizer every allocation stands alone, so that overruns are seen.
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 8192 };
#endif

// Blocks grow, so that a large graph gets huge pages.
enum { BLOCKS_A_SIZE = 4, MAX_DOUBLINGS = 12 };

typedef struct {
    void *object;
    GDestroyNotify destroy;
} Possession;

struct TluArena {
    GArray *possessions;
    char *spare;
    size_t spare_bytes, blocks;
    double refused_bytes;
};

TluArena *tlu_arena_new(void) {
    TluArena *arena = g_new0(TluArena, 1);
    arena->possessions = g_array_new(false, false, sizeof(Possession));
    return arena;
}

void tlu_arena_free(TluArena *arena) {
    if (!arena)
        return;
    for (guint i = arena->possessions->len; i-- > 0;) {
        const Possession *possession = &g_array_index(arena->possessions, Possession, i);
        possession->destroy(possession->object);
    }
    g_array_unref(arena->possessions);
    g_free(arena);
}

void *tlu_arena_adopt(TluArena *arena, void *object, GDestroyNotify destroy) {
    g_array_append_vals(arena->possessions, &(Possession){object, destroy}, object != NULL);
    return object;
}

static void *own(TluArena *arena, void *memory, size_t bytes) {
    tlu_pages_enlarge(memory, bytes);
    return tlu_arena_take(arena, memory);
}

// A large allocation leaves room for the small ones that follow, since those cannot fail softly.
static void *try_take(size_t bytes) {
    return bytes < TLU_HEADROOM / 16 || tlu_memory_has_room(bytes) ? g_try_malloc0(bytes) : NULL;
}

void tlu_arena_expect(TluArena *arena, size_t bytes) {
    char *block = BLOCK_BYTES > 0 && bytes > arena->spare_bytes ? try_take(bytes) : NULL;
    if (block) {
        arena->spare = own(arena, block, bytes);
        arena->spare_bytes = bytes - bytes % alignof(max_align_t);
    }
}

// A small allocation is cut from a block.
static bool is_small(const TluArena *arena, size_t count, size_t size) {
    return BLOCK_BYTES > 0 &&
           (unsigned __int128)count * size <= MAX(BLOCK_BYTES / 4, arena->spare_bytes);
}

void *tlu_arena_alloc(TluArena *arena, size_t count, size_t size) {
    if (!is_small(arena, count, size))
        return own(arena, g_malloc0_n(MAX(count, 1), size), count * size);
    size_t bytes = (MAX(count * size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes > arena->spare_bytes) {
        tlu_arena_expect(arena, BLOCK_BYTES << MIN(arena->blocks / BLOCKS_A_SIZE, MAX_DOUBLINGS));
        arena->blocks++;
    }
    if (bytes > arena->spare_bytes)
        return own(arena, g_malloc0(bytes), bytes);
    arena->spare_bytes -= bytes;
    return arena->spare + arena->spare_bytes;
}

void *tlu_arena_try_alloc(TluArena *arena, size_t count, size_t size) {
    if (count == 0 || is_small(arena, count, size))
        return tlu_arena_alloc(arena, count, size);
    void *memory = count <= TLU_MAX_ARRAY_BYTES / size ? try_take(count * size) : NULL;
    if (memory)
        return own(arena, memory, count * size);
    arena->refused_bytes = (double)count * (double)size;
    return NULL;
}

bool tlu_arena_check(const TluArena *arena, GError **error) {
    if (arena->refused_bytes > (double)TLU_MAX_ARRAY_BYTES)
        return tlu_bad_input(error, "it needs an array of %.3g bytes; the limit is 4 GiB",
                             arena->refused_bytes);
    if (arena->refused_bytes > 0)
        return tlu_system_error(error, "out of memory for an array of %.0f bytes",
                                arena->refused_bytes);
    return true;
}

void *tlu_arena_copy(TluArena *arena, const void *data, size_t count, size_t size) {
    void *copy = tlu_arena_alloc(arena, count, size);
    return count ? memcpy(copy, data, count * size) : copy;
}

const char *tlu_arena_printf(TluArena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return tlu_arena_take(arena, text);
}

const char *tlu_arena_text(TluArena *arena, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return tlu_arena_copy(arena, valid, strlen(valid) + 1, 1);
}

GArray *tlu_arena_array(TluArena *arena, size_t element_size) {
    return tlu_arena_own(arena, g_array_new(false, true, (guint)element_size), g_array_unref);
}

GPtrArray *tlu_arena_pointers(TluArena *arena) {
    return tlu_arena_own(arena, g_ptr_array_new(), g_ptr_array_unref);
}

GHashTable *tlu_arena_names(TluArena *arena) {
    return tlu_arena_own(arena, g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_unref);
}
