#include "io/ranges.h"

#include "io/json.h"
#include "io/text.h"

// Python writes Infinity, which JSON lacks, for the range of a masked tensor.
static char *without_infinities(const char *text) {
    g_autoptr(GRegex) unquoted = g_regex_new(
        "\"(?:[^\"\\\\]++|\\\\.)*+\"(*SKIP)(*FAIL)|\\bInfinity\\b", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(unquoted, text, -1, 0, "1e308", 0, NULL);
}

static bool read_document(const char *text, TluOptions *options, GError **error) {
    json_error_t fault;
    g_autofree char *finite = without_infinities(text);
    g_autoptr(json_t) document =
        json_loads(finite, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &fault);
    if (!document)
        return tlu_bad_input(error, "line %d: %s", fault.line, fault.text);
    if (!json_is_object(document))
        return tlu_bad_input(error, "it holds a list, and not an object");
    const char *name;
    json_t *range;
    json_object_foreach(document, name, range) {
        TluAssumption it = {.tensor = tlu_arena_text(options->arena, name)};
        if (!*name || json_unpack(range, "[FF!]", &it.lo, &it.hi) != 0 || it.lo > it.hi)
            return tlu_bad_input(error, "'%s' does not have two numbers, the lower first", name);
        g_array_append_val(options->assumptions, it);
    }
    return true;
}

bool tlu_ranges_read(TluOptions *options, const char *path, GError **error) {
    g_autofree char *text = tlu_text_read(path, error);
    g_autoptr(GError) cause = NULL;
    if (!text)
        return tlu_blame(error, "--ranges: ");
    return read_document(text, options, &cause) ||
           tlu_bad_input(error, "%s: %s; --ranges takes JSON like {\"tensor\": [-1, 2.5]}", path,
                         cause->message);
}
