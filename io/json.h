// Small additions to Jansson.
#pragma once

#include <jansson.h>

#include "src/base/arena.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// A JSON string with any invalid UTF-8 repaired, since a path may hold any bytes.
json_t *tlu_json_text(const char *text);

// The integer if it is known, and else null.
json_t *tlu_json_integer_if(int64_t value, bool is_known);
json_t *tlu_json_integers(const int64_t *values, size_t count);
json_t *tlu_json_texts(const char *const *texts, size_t count);

// The arguments after the first are those of json_pack. One adds the members of what they make to
// an object, and the other appends it to a list.
#define tlu_json_add(object, ...) json_object_update_new(object, json_pack(__VA_ARGS__))
#define tlu_json_append(list, ...) json_array_append_new(list, json_pack(__VA_ARGS__))

// Gives `object` the members of `from` that the list "a b c" names, and returns `object`.
json_t *tlu_json_copy(json_t *object, const json_t *from, const char *keys);

// Has the arena release `value`, which may be NULL. Returns it.
json_t *tlu_json_adopt(TluArena *arena, json_t *value);

// Serializes the value. The caller frees the text.
char *tlu_json_dump(const json_t *value, size_t flags);

// Writes the document to a file. `tag` is as for tlu_file_replace.
bool tlu_json_save(const json_t *document, const char *path, const char *tag, GError **error);

// Each of these reads a member of an object, and gives "", 0 or NULL if it is absent or of another
// type.
static inline const char *tlu_json_word(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline int64_t tlu_json_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline json_int_t tlu_json_count(const json_t *object, const char *key) {
    return (json_int_t)json_array_size(json_object_get(object, key));
}

static inline json_t *tlu_json_item(const json_t *object, const char *key, size_t index) {
    return json_array_get(json_object_get(object, key), index);
}

static inline bool tlu_json_says(const json_t *object, const char *key, const char *word) {
    return g_str_equal(tlu_json_word(object, key), word);
}
