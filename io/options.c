#include "io/options.h"

#include <inttypes.h>
#include <math.h>

TluOptions *tlu_options_new(TluArena *arena) {
    TluOptions *options = tlu_new(arena, TluOptions, 1);
    *options = (TluOptions){TLU_DEFAULT_SETTINGS,
                            arena,
                            .shards = 1,
                            .cell = -1,
                            .budget = 40,
                            .radius = INFINITY,
                            .files = tlu_arena_array(arena, sizeof(char *)),
                            .sites_files = tlu_arena_array(arena, sizeof(char *)),
                            .dimensions = tlu_arena_array(arena, sizeof(TluDimension)),
                            .assumptions = tlu_arena_array(arena, sizeof(TluAssumption)),
                            .tunings = tlu_arena_array(arena, sizeof(TluTuning)),
                            .edits = tlu_arena_array(arena, sizeof(TluEdit)),
                            .tensors = tlu_arena_array(arena, sizeof(char *)),
                            .given = tlu_arena_names(arena)};
    return options;
}

int64_t tlu_option_get(const TluOption *option, const TluSettings *settings) {
    const void *member = (const char *)settings + option->offset;
    return option->type == TLU_MEMBER_INT64   ? *(const int64_t *)member
           : option->type == TLU_MEMBER_INT32 ? *(const int32_t *)member
                                              : *(const uint8_t *)member;
}

void tlu_option_put(const TluOption *option, TluSettings *settings, int64_t value) {
    void *member = (char *)settings + option->offset;
    // A file can also give a switch the value that it has anyway, which asks for nothing.
    if (option->rounds && (option->value || value != g_str_has_prefix(option->name, "no-")))
        settings->index.is_exact = false;
    if (member == &settings->index.clamps)
        settings->index.chooses_clamp = false;
    if (member == &settings->index.keep_bits) { // 0 stands for auto, which starts from the widest
        settings->index.is_auto = !value;
        value = value ? value : TLU_MAX_KEEP_BITS;
    }
    if (option->type == TLU_MEMBER_INT64)
        *(int64_t *)member = value;
    else if (option->type == TLU_MEMBER_INT32)
        *(int32_t *)member = (int32_t)value;
    else
        *(uint8_t *)member = (uint8_t)value;
}

int tlu_parse_choice(const char *name, const char *text, const char *const *choices,
                     GError **error) {
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(text, choices[i]) == 0)
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    tlu_error_set(error, TLU_BAD_INPUT, "--%s takes one of %s, not '%s'", name, list, text);
    return -1;
}

// No option has a negative value, so -1 is an error.
static int64_t parse_value(const TluOption *option, const char *text, GError **error) {
    if (!option->value)
        return !g_str_has_prefix(option->name, "no-");
    if (!option->most)
        return tlu_parse_choice(option->name, text, option->choices, error);
    int64_t value = option->choices ? tlu_parse_choice("", text, option->choices, NULL) : -1;
    if (value >= 0 || g_ascii_string_to_signed(text, 10, option->least, option->most, &value, NULL))
        return value;
    g_autofree char *most = g_strdup_printf("to %" PRId64, option->most);
    tlu_error_set(error, TLU_BAD_INPUT,
                  "--%s takes a whole number from %" PRId64 " %s%s%s, not '%s'", option->name,
                  option->least, option->most == INT64_MAX ? "up" : most,
                  option->choices ? ", or " : "", option->choices ? *option->choices : "", text);
    return -1;
}

bool tlu_options_set(TluOptions *options, const TluOption *option, const char *text,
                     GError **error) {
    void *member = (char *)options + option->offset;
    text = tlu_arena_take(options->arena, g_strdup(text));
    g_hash_table_add(options->given, (char *)option->name);
    g_array_append_vals(options->files, &text, g_strcmp0(option->value, "FILE") == 0);
    if (option->parse)
        return option->parse(options, text, error);
    int64_t value = option->type < TLU_MEMBER_TEXT ? parse_value(option, text, error) : 0;
    GArray **list = member;
    if (list == &options->edits)
        g_array_append_vals(*list, &(TluEdit){option->edit, text}, 1);
    else if (option->type == TLU_MEMBER_LIST)
        g_array_append_val(*list, text);
    else if (option->type == TLU_MEMBER_TEXT)
        *(const char **)member = text;
    else if (value >= 0)
        tlu_option_put(option, (TluSettings *)options, value);
    return value >= 0;
}

// Splits at the last '=', since a tensor's name may hold one. Without one, the name is empty.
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
        !g_ascii_string_to_signed(extent, 10, 0, INT32_MAX, &dimension.extent, NULL))
        return tlu_bad_input(
            error, "--dim takes NAME=N with a whole number N, as in batch=4, not '%s'", text);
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

bool tlu_parse_radius(TluOptions *options, const char *text, GError **error) {
    char *end;
    options->radius = g_ascii_strtod(text, &end);
    return (end != text && !*end && options->radius >= 0) ||
           tlu_bad_input(error, "--radius takes a number from 0 up, not '%s'", text);
}
