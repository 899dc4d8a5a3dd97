#include "cli/values.h"

#include <inttypes.h>
#include <string.h>

bool tlu_parse_number(const char *option, const char *text, int64_t least, int64_t most,
                      int64_t *number, GError **error) {
    if (g_ascii_string_to_signed(text, 10, least, most, number, NULL))
        return true;
    if (most == INT64_MAX)
        return tlu_bad_input(error, "%s takes a whole number from %" PRId64 " up, not '%s'", option,
                             least, text);
    return tlu_bad_input(error, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                         option, least, most, text);
}

bool tlu_parse_bits(const char *option, const char *text, int least, int most, int *bits,
                    GError **error) {
    int64_t number = 0;
    bool is_valid = tlu_parse_number(option, text, least, most, &number, error);
    *bits = (int)number;
    return is_valid;
}

int tlu_parse_choice(const char *option, const char *text, const char *const *choices,
                     GError **error) {
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(text, choices[i]) == 0)
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    tlu_error_set(error, TLU_BAD_INPUT, "%s takes one of %s, not '%s'", option, list, text);
    return -1;
}

bool tlu_parse_keep_bits(const char *text, TluIndexOptions *index, GError **error) {
    index->is_auto = g_ascii_strcasecmp(text, "auto") == 0;
    index->keep_bits = TLU_MAX_KEEP_BITS;
    return index->is_auto ||
           tlu_parse_bits("", text, 1, TLU_MAX_KEEP_BITS, &index->keep_bits, NULL) ||
           tlu_bad_input(error, "--keep-bits takes a whole number from 1 to %d, or auto, not '%s'",
                         TLU_MAX_KEEP_BITS, text);
}

bool tlu_parse_target(TluOptions *options, const char *text, GError **error) {
    static const TluTarget TARGETS[] = {
        {"concrete", "--keep-bits 7 --clamp --rounding exact --tolerance span"},
        {"ezkl",
         "--scale 7 --max-index-bits 24 --rebase away --no-fuse --limit-bits 29 --tolerance step"},
        {"tflite", "--rebase tflite --limit-bits 32 --no-fuse --tolerance step"},
        {"finn", "--form thresholds --no-fuse --tolerance step"},
    };
    const char *names[G_N_ELEMENTS(TARGETS) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++)
        names[i] = TARGETS[i].name;
    int choice = tlu_parse_choice("--target", text, names, error);
    options->target = choice < 0 ? NULL : &TARGETS[choice];
    return choice >= 0;
}

// Splits at the last '=', since a tensor's name may hold one. With none, the name is empty.
static const char *split_name(TluArena *arena, const char *text, const char **name) {
    const char *equals = strrchr(text, '=');
    g_autofree char *before = g_strndup(text, equals ? (size_t)(equals - text) : 0);
    *name = tlu_arena_text(arena, before);
    return equals ? equals + 1 : text;
}

bool tlu_parse_dimension(TluOptions *options, const char *text, GError **error) {
    TluDimension dimension;
    const char *extent = split_name(options->arena, text, &dimension.name);
    if (!*dimension.name ||
        !g_ascii_string_to_signed(extent, 10, 1, INT32_MAX, &dimension.extent, NULL))
        return tlu_bad_input(error, "--dim takes NAME=N with N from 1 up, as in batch=4, not '%s'",
                             text);
    for (guint i = 0; i < options->dimensions->len; i++)
        if (g_str_equal(g_array_index(options->dimensions, TluDimension, i).name, dimension.name))
            return tlu_bad_input(error, "--dim gives '%s' twice", dimension.name);
    g_array_append_val(options->dimensions, dimension);
    return true;
}

bool tlu_parse_range(TluOptions *options, const char *text, GError **error) {
    TluAssumption range;
    const char *lo = split_name(options->arena, text, &range.tensor);
    char *colon, *end;
    range.lo = g_ascii_strtod(lo, &colon);
    const char *hi = *colon == ':' ? colon + 1 : "";
    range.hi = g_ascii_strtod(hi, &end);
    if (colon == lo || end == hi || *end || !(range.lo <= range.hi))
        return tlu_bad_input(error,
                             "--input-range takes [NAME=]LO:HI, the lower first, as in "
                             "-1:2.5, not '%s'",
                             text);
    g_array_append_val(options->assumptions, range);
    return true;
}

bool tlu_parse_shard(TluOptions *options, const char *text, GError **error) {
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    gint64 shard, shards;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_signed(parts[1], 10, 1, INT32_MAX, &shards, NULL) ||
        !g_ascii_string_to_signed(parts[0], 10, 1, shards, &shard, NULL))
        return tlu_bad_input(error, "--shard takes K/N with K from 1 to N, as in 2/8, not '%s'",
                             text);
    options->shard = (uint32_t)shard - 1;
    options->shards = (uint32_t)shards;
    return true;
}
