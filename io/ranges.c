#include "io/ranges.h"

#include "io/json.h"

// Windows editors put a byte order mark in front of UTF-8, and PowerShell writes UTF-16.
static char *decode(const char *data, gsize size, gsize *length) {
    bool is_wide = size >= 2 && (uint8_t)data[0] >= 0xfe;
    gsize mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return g_convert(data + mark, (gssize)(size - mark), "UTF-8", is_wide ? "UTF-16" : "UTF-8",
                     NULL, length, NULL);
}

static bool read_document(const char *text, size_t length, TluArena *arena, GArray *assumptions,
                          GError **error) {
    json_error_t fault;
    g_autoptr(json_t) document =
        json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &fault);
    if (!document)
        return tlu_bad_input(error, "line %d: %s", fault.line, fault.text);
    if (!json_is_object(document))
        return tlu_bad_input(error, "it is a list");
    const char *name;
    json_t *range;
    json_object_foreach(document, name, range) {
        TluAssumption it = {.tensor = tlu_arena_text(arena, name)};
        if (!*name || json_unpack(range, "[FF!]", &it.lo, &it.hi) != 0 || it.lo > it.hi)
            return tlu_bad_input(error, "'%s' does not have two numbers, the lower first", name);
        g_array_append_val(assumptions, it);
    }
    return true;
}

bool tlu_ranges_read(const char *path, TluArena *arena, GArray *assumptions, GError **error) {
    g_autofree char *data = NULL;
    gsize size = 0, length = 0;
    if (!g_file_get_contents(path, &data, &size, error)) {
        g_prefix_error(error, "--ranges: ");
        return false;
    }
    g_autofree char *text = decode(data, size, &length);
    g_autoptr(GError) cause = NULL;
    if (!text)
        return tlu_bad_input(error, "%s is not Unicode text; save it as UTF-8", path);
    return read_document(text, length, arena, assumptions, &cause) ||
           tlu_bad_input(error, "%s: %s; --ranges takes JSON like {\"tensor\": [-1, 2.5]}", path,
                         cause->message);
}
