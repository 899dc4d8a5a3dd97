#include "src/base/arena.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

// Under AddressSanitizer every allocation stands alone, so that overruns are seen.
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 8192 };
#endif

typedef struct {
    void *object;
    GDestroyNotify destroy;
} Possession;

struct TluArena {
    GArray *possessions;
    char *spare;
    size_t spare_bytes;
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
    Possession possession = {object, destroy};
    g_array_append_val(arena->possessions, possession);
    return object;
}

static bool is_small(size_t count, size_t size) {
    return BLOCK_BYTES > 0 && (unsigned __int128)count * size <= BLOCK_BYTES / 4;
}

void *tlu_arena_alloc(TluArena *arena, size_t count, size_t size) {
    if (!is_small(count, size))
        return tlu_arena_adopt(arena, g_malloc0_n(MAX(count, 1), size), g_free);
    size_t bytes = (MAX(count * size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes > arena->spare_bytes) {
        arena->spare = tlu_arena_adopt(arena, g_malloc0(BLOCK_BYTES), g_free);
        arena->spare_bytes = BLOCK_BYTES;
    }
    arena->spare_bytes -= bytes;
    return arena->spare + arena->spare_bytes;
}

void *tlu_arena_try_alloc(TluArena *arena, size_t count, size_t size) {
    if (count == 0 || is_small(count, size))
        return tlu_arena_alloc(arena, count, size);
    void *memory = count <= TLU_MAX_ARRAY_BYTES / size ? g_try_malloc0_n(count, size) : NULL;
    if (memory)
        return tlu_arena_adopt(arena, memory, g_free);
    arena->refused_bytes = (double)count * (double)size;
    return NULL;
}

bool tlu_arena_check(const TluArena *arena, GError **error) {
    if (arena->refused_bytes > (double)TLU_MAX_ARRAY_BYTES)
        return tlu_bad_input(error, "it needs an array of %.3g bytes; the limit is 4 GiB",
                             arena->refused_bytes);
    if (arena->refused_bytes > 0)
        return tlu_system_error(error, "out of memory for %.0f bytes", arena->refused_bytes);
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
    return tlu_arena_adopt(arena, text, g_free);
}

const char *tlu_arena_text(TluArena *arena, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return tlu_arena_copy(arena, valid, strlen(valid) + 1, 1);
}

GArray *tlu_arena_array(TluArena *arena, size_t element_size) {
    return tlu_arena_adopt(arena, g_array_new(false, true, (guint)element_size),
                           (GDestroyNotify)g_array_unref);
}
