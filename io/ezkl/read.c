#include "io/ezkl/read.h"

#include <inttypes.h>

#include "io/json.h"
#include "io/text.h"

static bool read_integer(json_t *arguments, const char *key, int64_t least, int64_t most,
                         int64_t *value, GError **error) {
    json_t *given = json_object_get(arguments, key);
    *value = json_integer_value(given);
    return (json_is_integer(given) && *value >= least && *value <= most) ||
           tlu_bad_input(error, "run_args.%s must be a whole number from %" PRId64 " to %" PRId64,
                         key, least, most);
}

// A switch that is missing or null is off.
static bool read_switch(json_t *arguments, const char *key, bool *is_on, GError **error) {
    json_t *given = json_object_get(arguments, key);
    *is_on = json_is_true(given);
    return !given || json_is_null(given) || json_is_boolean(given) ||
           tlu_bad_input(error, "run_args.%s must be true or false, with no quotes", key);
}

static bool read_scales(json_t *arguments, TluFixedOptions *fixed, GError **error) {
    int64_t input, param, multiplier, base;
    if (!read_integer(arguments, "input_scale", 0, TLU_MAX_SCALE, &input, error) ||
        !read_integer(arguments, "param_scale", 0, TLU_MAX_SCALE, &param, error) ||
        !read_integer(arguments, "scale_rebase_multiplier", 1, TLU_MAX_MULTIPLIER, &multiplier,
                      error))
        return false;
    json_t *chosen = json_object_get(arguments, "rebase_scale");
    base = MAX(input, param);
    if (chosen && !json_is_null(chosen) &&
        !read_integer(arguments, "rebase_scale", 0, TLU_MAX_SCALE, &base, error))
        return false;
    *fixed = (TluFixedOptions){true, (int32_t)input, (int32_t)param, (int32_t)multiplier,
                               (int32_t)(base * multiplier)};
    return true;
}

static bool read_limits(json_t *arguments, TluEzklOptions *ezkl, GError **error) {
    static const char *const OTHER_RULES[] = {"bounded_log_lookup", "rebase_frac_zero_constants"};
    json_int_t lo, hi;
    for (size_t i = 0; i < G_N_ELEMENTS(OTHER_RULES); i++) {
        bool is_on;
        if (!read_switch(arguments, OTHER_RULES[i], &is_on, error))
            return false;
        if (is_on)
            return tlu_bad_input(
                error,
                "run_args.%s changes ezkl's rules in a way that tluforge does not follow; set it to false",
                OTHER_RULES[i]);
    }
    if (json_unpack(arguments, "{s[II!]}", "lookup_range", &lo, &hi) != 0 || lo > hi ||
        !tlu_is_defined((double)lo) || !tlu_is_defined((double)hi))
        return tlu_bad_input(
            error, "run_args.lookup_range must be two whole numbers within 2^53, the lower first");
    ezkl->lookup_range = (TluRange){lo, hi};
    ezkl->logrows = CLAMP(tlu_json_number(arguments, "logrows"), 0, 32);
    return read_integer(arguments, "decomp_base", 2, UINT32_MAX, &ezkl->base, error) &&
           read_integer(arguments, "decomp_legs", 1, 128, &ezkl->legs, error);
}

static bool read_variables(json_t *variables, TluArena *arena, GArray *dimensions, GError **error) {
    if (variables && !json_is_null(variables) && !json_is_array(variables))
        return tlu_bad_input(error,
                             "run_args.variables must be a list, like [[\"batch_size\", 1]]");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *name;
        json_int_t extent;
        if (json_unpack(json_array_get(variables, i), "[sI!]", &name, &extent) != 0 || extent < 1 ||
            extent > INT32_MAX)
            return tlu_bad_input(
                error, "each of run_args.variables must be a name and a number from 1 up");
        bool is_new = true;
        for (guint k = 0; k < dimensions->len; k++)
            is_new &= !g_str_equal(g_array_index(dimensions, TluDimension, k).name, name);
        g_array_append_vals(dimensions, &(TluDimension){tlu_arena_text(arena, name), extent},
                            is_new);
    }
    return true;
}

bool tlu_ezkl_parse(const char *text, TluArena *arena, TluSettings *settings, GArray *dimensions,
                    GError **error) {
    json_error_t fault;
    g_autoptr(json_t) document = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    json_t *arguments = json_object_get(document, "run_args");
    if (!document)
        return tlu_bad_input(error, "line %d: %s", fault.line, fault.text);
    if (!json_is_object(arguments))
        return tlu_bad_input(error,
                             "it has no run_args; give the file that ezkl's gen_settings writes");
    // The text is normalized, so that the artifact does not depend on how the file was formatted.
    settings->ezkl.text =
        tlu_arena_take(arena, tlu_json_dump(document, JSON_COMPACT | JSON_SORT_KEYS));
    bool divides;
    if (!read_switch(arguments, "div_rebasing", &divides, error))
        return false;
    settings->scheme = divides ? TLU_BY_TABLE : TLU_BY_AWAY;
    settings->fuses = false;
    return read_scales(arguments, &settings->fixed, error) &&
           read_limits(arguments, &settings->ezkl, error) &&
           read_variables(json_object_get(arguments, "variables"), arena, dimensions, error);
}

bool tlu_ezkl_read(const char *path, TluArena *arena, TluSettings *settings, GArray *dimensions,
                   GError **error) {
    g_autofree char *text = tlu_text_read(path, error);
    if (!text)
        return tlu_blame(error, "--ezkl-settings: ");
    return tlu_ezkl_parse(text, arena, settings, dimensions, error) ||
           tlu_blame(error, "--ezkl-settings: %s: ", path);
}
