#include "backends/text.h"

#include <inttypes.h>

enum { LONGEST_NAME = 80, NUMBERS_A_LINE = 16 };

// `taken` counts how often each name was asked for, so that a free number is found at once.
const char *tlu_identifier(TluArena *arena, GHashTable *taken, const char *prefix,
                           const char *text) {
    g_autoptr(GString) name = g_string_new(prefix);
    gsize longest = name->len + LONGEST_NAME;
    for (bool is_apart = true; *text && name->len < longest; is_apart = !g_ascii_isalnum(*text++))
        if (g_ascii_isalnum(*text))
            g_string_append_printf(name, "%s%c", is_apart ? "_" : "", g_ascii_tolower(*text));
    const char *wanted = tlu_arena_text(arena, name->str), *unique = wanted;
    guint asked = GPOINTER_TO_UINT(g_hash_table_lookup(taken, wanted));
    while (g_hash_table_contains(taken, unique))
        unique = tlu_arena_printf(arena, "%s_%u", wanted, ++asked);
    g_hash_table_insert(taken, (char *)unique, GUINT_TO_POINTER(1));
    g_hash_table_insert(taken, (char *)wanted, GUINT_TO_POINTER(MAX(asked, 1)));
    return unique;
}

// A '*' could end a C comment, a '?' start a trigraph, and a '%' or '`' mean something to Verilog.
const char *tlu_quoted(TluArena *arena, const char *text) {
    g_autoptr(GString) quoted = g_string_new("\"");
    for (; *text; text++)
        if (g_ascii_isprint(*text) && !strchr("\"\\*?%`", *text))
            g_string_append_c(quoted, *text);
        else
            g_string_append_printf(quoted, "\\%03o", (unsigned char)*text);
    return tlu_arena_printf(arena, "%s\"", quoted->str);
}

// How many lists start at element `i`, which is as many as end just before it.
static int lists_at(const TluShape *shape, int64_t i) {
    int count = 0;
    for (; count < shape->rank && i % shape->dims[shape->rank - 1 - count] == 0; count++)
        i /= shape->dims[shape->rank - 1 - count];
    return count;
}

void tlu_append_nested(GString *text, const TluTensor *tensor, const char *brackets) {
    for (int64_t i = 0; i < tensor->count; i++) {
        if (i)
            g_string_append(text, i % NUMBERS_A_LINE ? ", " : ",\n    ");
        for (int k = lists_at(&tensor->shape, i); k > 0; k--)
            g_string_append_c(text, brackets[0]);
        g_string_append_printf(text, "%" PRId64, tlu_tensor_get_int(tensor, i));
        for (int k = lists_at(&tensor->shape, i + 1); k > 0; k--)
            g_string_append_c(text, brackets[1]);
    }
}

const char *tlu_numbers_text(TluArena *arena, const int64_t *numbers, int count,
                             const char *separator) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%" PRId64, i ? separator : "", numbers[i]);
    return tlu_arena_text(arena, text->str);
}
