#include "src/tables/tuning.h"

#include <string.h>

struct TluTuner {
    const TluTuning *tunings;
    size_t count;
    bool *is_used;
    GHashTable *by_name; // a file may name each of a great many sites
    GArray *patterns;    // of the tunings that have a wildcard
};

TluTuner *tlu_tuner_new(TluArena *arena, const TluTuning *tunings, size_t count) {
    TluTuner *tuner = tlu_new(arena, TluTuner, 1);
    *tuner = (TluTuner){tunings, count, tlu_new(arena, bool, count), tlu_arena_names(arena),
                        tlu_arena_array(arena, sizeof(TluTuning *))};
    for (size_t i = 0; i < count; i++) {
        const TluTuning *it = &tunings[i];
        g_hash_table_insert(tuner->by_name, (char *)it->pattern, (TluTuning *)it);
        if (strpbrk(it->pattern, "*?"))
            g_array_append_val(tuner->patterns, it);
    }
    return tuner;
}

static void apply(TluTuner *tuner, const TluTuning *tuning, TluIndexOptions *options,
                  const int64_t **max_error) {
    tuner->is_used[tuning - tuner->tunings] = true;
    uint8_t *bytes = (uint8_t *)options;
    for (size_t i = 0; i < sizeof *options; i++)
        bytes[i] = (bytes[i] & tuning->kept[i]) | tuning->set[i];
    if (tuning->max_error >= 0)
        *max_error = &tuning->max_error;
}

void tlu_tuner_apply(TluTuner *tuner, const char *site, TluIndexOptions *options,
                     const int64_t **max_error) {
    const TluTuning *named = g_hash_table_lookup(tuner->by_name, site);
    for (guint i = 0; i < tuner->patterns->len; i++) {
        const TluTuning *it = g_array_index(tuner->patterns, TluTuning *, i);
        if (g_pattern_match_simple(it->pattern, site))
            apply(tuner, it, options, max_error);
    }
    if (named)
        apply(tuner, named, options, max_error);
}

const TluTuning *tlu_tuner_unused(const TluTuner *tuner) {
    const bool *unused = memchr(tuner->is_used, false, tuner->count);
    return unused ? &tuner->tunings[unused - tuner->is_used] : NULL;
}
