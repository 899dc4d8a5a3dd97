#include "src/tables/tuning.h"

#include <string.h>

static const char *const AUTO[] = {"auto", NULL}, *const TRUTHS[] = {"false", "true", NULL};

const TluTunableInfo TLU_TUNABLE[TLU_TUNABLES] = {
    [TLU_TUNE_KEEP_BITS] = {"keep-bits", 0, TLU_MAX_KEEP_BITS, AUTO},
    [TLU_TUNE_ROUNDING] = {"rounding", 0, TLU_APPROXIMATE, TLU_ROUNDINGS},
    [TLU_TUNE_MAX_INDEX_BITS] = {"max-index-bits", 1, TLU_MAX_INDEX_BITS, NULL},
    [TLU_TUNE_PROTECTION] = {"overflow-protection", 0, 1, TRUTHS},
    [TLU_TUNE_CLAMP] = {"clamp", 0, 1, TRUTHS},
    [TLU_TUNE_ENTRIES] = {"entries", 0, TLU_MINIMAX, TLU_ENTRY_KINDS},
    [TLU_TUNE_MAX_ERROR] = {"max-error", 0, INT64_C(1) << 53, NULL},
};

struct TluTuner {
    const TluTuning *tunings;
    size_t count;
    bool *is_used;
    GHashTable *by_name; // a file may name each of a great many sites
    GArray *patterns;    // of the tunings that have a wildcard
};

TluTuning tlu_tuning_of(const char *pattern, const TluIndexOptions *options, int64_t max_error) {
    if (options->is_exact)
        return (TluTuning){pattern, {-1, -1, -1, -1, -1, -1, max_error}};
    return (TluTuning){pattern,
                       {options->keep_bits ? options->keep_bits : -1, options->rounding,
                        options->max_index_bits, options->protects, options->clamps,
                        options->entries, max_error}};
}

TluTuner *tlu_tuner_new(TluArena *arena, const TluTuning *tunings, size_t count) {
    TluTuner *tuner = tlu_new(arena, TluTuner, 1);
    *tuner = (TluTuner){tunings, count, tlu_new(arena, bool, count),
                        tlu_arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal),
                                        (GDestroyNotify)g_hash_table_unref),
                        tlu_arena_array(arena, sizeof(TluTuning *))};
    for (size_t i = 0; i < count; i++) {
        const TluTuning *it = &tunings[i];
        g_hash_table_insert(tuner->by_name, (char *)it->pattern, (TluTuning *)it);
        if (strpbrk(it->pattern, "*?"))
            g_array_append_val(tuner->patterns, it);
    }
    return tuner;
}

static void set(TluIndexOptions *options, TluTunable tunable, int value) {
    // Any setting asks for rounded tables, but for a switch that is left as it would be.
    options->is_exact &=
        (tunable == TLU_TUNE_CLAMP && !value) || (tunable == TLU_TUNE_PROTECTION && value);
    switch (tunable) {
    case TLU_TUNE_KEEP_BITS:
        options->is_auto = !value;
        options->keep_bits = value ? value : TLU_MAX_KEEP_BITS;
        break;
    case TLU_TUNE_ROUNDING: options->rounding = (uint8_t)value; break;
    case TLU_TUNE_MAX_INDEX_BITS: options->max_index_bits = value; break;
    case TLU_TUNE_PROTECTION: options->protects = value; break;
    case TLU_TUNE_CLAMP: options->clamps = value; break;
    default: options->entries = (uint8_t)value;
    }
}

static void apply(TluTuner *tuner, const TluTuning *tuning, TluIndexOptions *options,
                  const int64_t **max_error) {
    tuner->is_used[tuning - tuner->tunings] = true;
    for (TluTunable k = 0; k < TLU_TUNE_MAX_ERROR; k++)
        if (tuning->values[k] >= 0)
            set(options, k, (int)tuning->values[k]);
    if (tuning->values[TLU_TUNE_MAX_ERROR] >= 0)
        *max_error = &tuning->values[TLU_TUNE_MAX_ERROR];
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
