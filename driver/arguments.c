#include "driver/arguments.h"

#include "io/ezkl.h"
#include "io/settings.h"

// Moves past an option and its value. Returns NULL if there is no such option.
static const TluOption *next_option(const char *const **words, const char **value) {
    const char *word = *(*words)++, *equals = strchr(word, '=');
    g_autofree char *name = g_strndup(word + 2, strcspn(word + 2, "="));
    const TluOption *option = word[1] == '-' ? tlu_option_find(name) : NULL;
    for (const TluOption *it = TLU_OPTIONS; it->name; it++)
        option = word[1] == it->letter && !word[2] ? it : option;
    *value = equals ? equals + 1 : option && option->value && **words ? *(*words)++ : NULL;
    return option;
}

static bool take_option(TluOptions *options, const TluUsage *usage, const char *const **words,
                        GError **error) {
    static const char *const YES[] = {"true", "yes", "on", "1", NULL};
    const char *word = **words, *value;
    const TluOption *option = next_option(words, &value);
    if (!option || !(option->groups & usage->groups))
        return tlu_bad_input(error, "%s does not take %.*s; see `tluforge %s --help`", usage->name,
                             (int)strcspn(word, "="), word, usage->name);
    if (option->value && !value)
        return tlu_bad_input(error, "%s needs %s after it", word, option->value);
    if (option->value && g_str_has_prefix(value, "--"))
        return tlu_bad_input(error, "--%s needs %s, but the option %s follows it", option->name,
                             option->value, value);
    if (!option->value && value && tlu_parse_choice("", value, YES, NULL) < 0)
        return tlu_bad_input(error, "--%s takes no value; leave it out to turn it off",
                             option->name);
    return tlu_options_set(options, option, option->value ? value : NULL, error);
}

static bool take_words(TluOptions *options, const TluUsage *usage, const char *const *words,
                       GError **error) {
    for (bool has_options = true; words && *words;) {
        bool is_option = has_options && (*words)[0] == '-' && (*words)[1];
        const char **file = options->input && usage->groups & TLU_TAKES_TWO_FILES ? &options->other
                                                                                  : &options->input;
        if (is_option && g_str_equal(*words, "--")) {
            has_options = false;
            words++;
        } else if (is_option) {
            if (!take_option(options, usage, &words, error))
                return false;
        } else if (*file || !*usage->operands) {
            return tlu_bad_input(error, "'%s' is one file too many: tluforge %s %s", *words,
                                 usage->name, usage->operands);
        } else {
            *file = tlu_arena_printf(options->arena, "%s", *words++);
        }
    }
    if (*usage->operands && !options->input)
        return tlu_bad_input(error, "name a file: tluforge %s %s", usage->name, usage->operands);
    return !(usage->groups & TLU_TAKES_OUTPUT) || options->output ||
           tlu_bad_input(error, "say where to write: tluforge %s %s", usage->name, usage->operands);
}

static bool check_conflicts(const TluOptions *options, GError **error) {
    static const char *const DECIDED[] = {"scale",  "param-scale", "rebase-multiplier",
                                          "rebase", "keep-bits",   "clamp",
                                          "form",   "sites",       "target",
                                          NULL};
    if (options->allows_skipped && tlu_is_given(options, "fail-on-skipped"))
        return tlu_bad_input(
            error, "--allow-skipped is the opposite of --fail-on-skipped; give one of them");
    for (const TluOption *it = TLU_OPTIONS; it->name; it++) {
        if (!tlu_is_given(options, it->name))
            continue;
        if (it->rounds && options->settings.index.needs_thresholds)
            return tlu_bad_input(
                error,
                "--form is for exact sites, and --%s asks for rounded tables; give one of them",
                it->name);
        if (options->ezkl_settings && g_strv_contains(DECIDED, it->name))
            return tlu_bad_input(
                error, "--ezkl-settings decides what --%s would; give only one of them", it->name);
    }
    return true;
}

// The target's options apply wherever the user gave neither that option nor its opposite.
static void follow_target(TluOptions *options) {
    g_auto(GStrv) all = g_strsplit(TLU_TARGET_OPTIONS[options->target], " ", -1);
    for (const char *const *words = (const char *const *)all, *value; *words;) {
        const TluOption *option = next_option(&words, &value);
        g_autofree char *opposite = g_strconcat("no-", option->name, NULL);
        if (!tlu_is_given(options, option->name) && !tlu_is_given(options, opposite))
            tlu_options_set(options, option, value, NULL);
    }
}

// Fixed point has defaults of its own.
static bool settle_fixed_point(TluOptions *options, GError **error) {
    TluSettings *settings = &options->settings;
    TluFixedOptions *fixed = &settings->fixed;
    bool has_param_scale = tlu_is_given(options, "param-scale");
    if (options->ezkl_settings) {
        settings->index.is_exact = false; // ezkl has tables, and no other form
        if (!tlu_ezkl_read(options->ezkl_settings, options->arena, settings, options->dimensions,
                           error))
            return false;
    } else if (tlu_is_given(options, "scale")) {
        fixed->is_on = true;
        fixed->param_scale = has_param_scale ? fixed->param_scale : fixed->scale;
        fixed->multiplier = MAX(fixed->multiplier, 1);
        fixed->target = MAX(fixed->scale, fixed->param_scale) * fixed->multiplier;
        settings->scheme = tlu_is_given(options, "rebase") ? settings->scheme : TLU_BY_AWAY;
    } else if (has_param_scale || fixed->multiplier) {
        return tlu_bad_input(error, "--%s needs --scale as well",
                             has_param_scale ? "param-scale" : "rebase-multiplier");
    }
    if (fixed->is_on && !tlu_is_given(options, "keep-bits")) {
        settings->index.keep_bits = 0;
        if (!tlu_is_given(options, "max-index-bits"))
            settings->index.max_index_bits = TLU_MAX_INDEX_BITS;
    }
    return true;
}

// A command that reads no model starts from the policy that its artifact records.
static bool settle_policy(TluOptions *options, unsigned groups, GError **error) {
    TluPolicy *policy = &options->settings.policy;
    policy->fails_on_skipped = groups & TLU_TAKES_SETTINGS
                                   ? !options->allows_skipped
                                   : tlu_is_given(options, "fail-on-skipped");
    if (!options->settings.index.is_auto)
        return true;
    if (!(groups & TLU_TAKES_POLICY))
        return tlu_bad_input(
            error, "--keep-bits auto chooses one width, and cost shows them all; leave it out");
    return policy->max_error >= 0 || options->sites_files->len ||
           policy->tolerance != TLU_STEP_IF_EXACT ||
           tlu_bad_input(error, "--keep-bits auto needs a bound to meet, such as --max-error 1");
}

bool tlu_options_read(TluOptions *options, const TluUsage *usage, const char *const *words,
                      GError **error) {
    if (!take_words(options, usage, words, error) || !check_conflicts(options, error))
        return false;
    for (guint i = 0; i < options->sites_files->len; i++)
        if (!tlu_tunings_read(g_array_index(options->sites_files, char *, i), options->arena,
                              options->tunings, error))
            return false;
    if (tlu_is_given(options, "target"))
        follow_target(options);
    if (!settle_fixed_point(options, error) || !settle_policy(options, usage->groups, error))
        return false;
    options->settings.tunings = (TluTuning *)options->tunings->data;
    options->settings.tuning_count = options->tunings->len;
    options->settings.dimensions = (TluDimension *)options->dimensions->data;
    options->settings.dimension_count = options->dimensions->len;
    options->settings.assumptions = (TluAssumption *)options->assumptions->data;
    options->settings.assumption_count = options->assumptions->len;
    return true;
}
