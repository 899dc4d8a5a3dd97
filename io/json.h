// The JSON documents that commands print, as docs/commands.md describes them.
#pragma once

#include <jansson.h>

#include "verify/results.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// The plan, and what is known of it once `results` is not NULL.
json_t *tlu_json_plan(const TluPlan *plan, const TluResults *results);

// A site as the plan lists it, and with its formula.
json_t *tlu_json_site_in_full(const TluPlan *plan, const TluResults *results, uint32_t number);

// A cell with its rebase, or with where its table is.
json_t *tlu_json_cell(const TluSite *site, uint32_t number, const char *dataset, uint64_t row);

// JSON holds only UTF-8, and a path need not be.
json_t *tlu_json_text(const char *text);

json_t *tlu_json_settings(const TluSettings *settings);

// Has the arena release `value`, which may be NULL. Returns it.
json_t *tlu_json_adopt(TluArena *arena, json_t *value);

// The caller frees it.
char *tlu_json_dump(const json_t *value, size_t flags);

// As tlu_file_replace.
bool tlu_json_save(const json_t *document, const char *path, const char *tag, GError **error);

// A member of an object: empty or 0 if it is absent or of another type.
static inline const char *tlu_json_word(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline int64_t tlu_json_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline bool tlu_json_says(const json_t *object, const char *key, const char *word) {
    return g_str_equal(tlu_json_word(object, key), word);
}
