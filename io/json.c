#include "io/json.h"

#include "io/file.h"

json_t *tlu_json_text(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *tlu_json_adopt(TluArena *arena, json_t *value) {
    return tlu_arena_own(arena, value, json_decref);
}

char *tlu_json_dump(const json_t *value, size_t flags) {
    char *text = json_dumps(value, flags); // GLib frees with the same allocator
    return text ? text : g_strdup("null");
}

bool tlu_json_save(const json_t *document, const char *path, const char *tag, GError **error) {
    g_autofree char *text = tlu_json_dump(document, JSON_INDENT(1)),
                    *line = g_strconcat(text, "\n", NULL);
    return tlu_file_replace(path, line, tag, error);
}

json_t *tlu_json_integer_if(int64_t value, bool is_known) {
    return is_known ? json_integer(value) : json_null();
}

json_t *tlu_json_integers(const int64_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(values[i]));
    return list;
}

json_t *tlu_json_texts(const char *const *texts, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tlu_json_text(texts[i]));
    return list;
}

json_t *tlu_json_copy(json_t *object, const json_t *from, const char *keys) {
    g_auto(GStrv) names = g_strsplit(keys, " ", -1);
    for (char **name = names; *name; name++)
        json_object_set(object, *name, json_object_get(from, *name)); // an absent one is left out
    return object;
}
