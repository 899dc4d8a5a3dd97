#include "driver/arguments.h"

#include "io/ezkl/read.h"
#include "io/settings.h"
#include "src/tables/circuit.h"

typedef struct {
    TluOptions *options;
    const TluUsage *usage;
    bool gives_defaults; // which yield to the same option, or its opposite, if that was given
} Reader;

static bool take_file(const Reader *self, const char *word, GError **error) {
    TluOptions *options = self->options;
    const TluUsage *usage = self->usage;
    const char **file =
        options->input && usage->groups & TLU_TAKES_TWO_FILES ? &options->other : &options->input;
    if (*file || !*usage->operands)
        return tlu_bad_input(error, "'%s' is one file too many: tluforge %s %s", word, usage->name,
                             usage->operands);
    *file = tlu_arena_printf(options->arena, "%s", word);
    return true;
}

// `name` is the option as it was typed, or is empty for a file.
static gboolean take(const char *name, const char *value, void *reader, GError **error) {
    const Reader *self = reader;
    if (!*name)
        return take_file(self, value, error);
    const TluOption *option = name[1] == '-' ? tlu_option_find(name + 2) : TLU_OPTIONS;
    while (name[1] != '-' && name[1] != option->letter)
        option++;
    g_autofree char *opposite = g_strconcat("no-", option->name, NULL);
    if (self->gives_defaults)
        return tlu_is_given(self->options, option->name) || tlu_is_given(self->options, opposite) ||
               tlu_options_set(self->options, option, value, error);
    if (!(option->groups & self->usage->groups))
        return tlu_bad_input(error, "%s does not take %s; see `tluforge %s --help`",
                             self->usage->name, name, self->usage->name);
    if (value && g_str_has_prefix(value, "--"))
        return tlu_bad_input(error, "--%s needs %s, but the option %s follows it", option->name,
                             option->value, value);
    return tlu_options_set(self->options, option, value, error);
}

// GLib leaves a value's bytes alone only if it is told that they are a file name.
static bool take_words(Reader self, const char *const *words, GError **error) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    GOptionGroup *group = g_option_group_new("", "", "", &self, NULL);
    GOptionEntry entries[2] = {{G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME,
                                G_OPTION_ARG_CALLBACK, .arg_data = (void *)take}};
    g_option_group_add_entries(group, entries);
    for (const TluOption *it = TLU_OPTIONS; it->name; it++) {
        *entries = (GOptionEntry){it->name, it->letter,
                                  it->value ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
                                  G_OPTION_ARG_CALLBACK, .arg_data = (void *)take};
        if (it->groups) // any other row is a setting that follows from the options
            g_option_group_add_entries(group, entries);
    }
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, false); // its own would exit behind the ranks' backs
    g_strv_builder_add(line, self.usage->name);
    g_strv_builder_addv(line, (const char **)words);
    g_auto(GStrv) copy = g_strv_builder_end(line);
    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse_strv(context, &copy, &failure) && failure->domain != TLU_ERROR)
        return tlu_bad_input(error, "%s; see `tluforge %s --help`", failure->message,
                             self.usage->name);
    return tlu_propagate(error, g_steal_pointer(&failure));
}

// GLib drops a value that is joined to a switch, so --allow-undefined=false would turn it on.
static bool check_switches(const char *const *words, GError **error) {
    static const char *const YES[] = {"true", "yes", "on", "1", NULL};
    for (; *words && !g_str_equal(*words, "--"); words++) {
        g_auto(GStrv) parts = g_strsplit(*words, "=", 2);
        const TluOption *option =
            g_str_has_prefix(*words, "--") && parts[1] ? tlu_option_find(*parts + 2) : NULL;
        if (option && !option->value && tlu_parse_choice("", parts[1], YES, NULL) < 0)
            return tlu_bad_input(error, "%s takes no value; leave it out to turn it off", *parts);
    }
    return true;
}

static bool check_files(const TluOptions *options, const TluUsage *usage, GError **error) {
    if (*usage->operands && !options->input)
        return tlu_bad_input(error, "name a file: tluforge %s %s", usage->name, usage->operands);
    return !(usage->groups & TLU_TAKES_OUTPUT) || options->output ||
           tlu_bad_input(error, "say where to write: tluforge %s %s", usage->name, usage->operands);
}

static bool check_conflicts(const TluOptions *options, GError **error) {
    static const char *const DECIDED[] = {"scale",
                                          "param-scale",
                                          "rebase-multiplier",
                                          "rebase",
                                          "keep-bits",
                                          "clamp",
                                          "form",
                                          "sites",
                                          "target",
                                          "for-ezkl",
                                          "clamp-if-cheaper",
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

static bool follow_target(TluOptions *options, const TluUsage *usage, GError **error) {
    g_auto(GStrv) words = g_strsplit(TLU_TARGET_OPTIONS[options->target], " ", -1);
    bool has_own_bits = tlu_is_given(options, "keep-bits");
    if (tlu_is_given(options, "target") &&
        !take_words((Reader){options, usage, true}, (const char **)words, error))
        return false;
    // `cost` has no bound to meet, so it shows each width that the target might choose.
    if (options->settings.index.is_auto && !has_own_bits && !(usage->groups & TLU_TAKES_POLICY))
        tlu_option_put(tlu_option_find("keep-bits"), &options->settings,
                       TLU_CONCRETE_ROUNDED_TABLE_BITS);
    return true;
}

// A site that is sized for an assumed range is safe outside it only with a clamp.
static void settle_clamp(TluOptions *options) {
    TluIndexOptions *index = &options->settings.index;
    bool is_given = tlu_is_given(options, "clamp") || tlu_is_given(options, "no-clamp");
    index->clamps |= index->chooses_clamp && !is_given && tlu_is_given(options, "ranges");
    index->chooses_clamp &= !is_given && !index->clamps;
}

// ezkl has a whole table for each lookup, and one way to rebase. A target yields to an option that
// asks for something else, as it does to any other.
static bool settle_for_ezkl(TluOptions *options, GError **error) {
    TluSettings *settings = &options->settings;
    const TluIndexOptions *index = &settings->index;
    bool fits = settings->fixed.is_on && !index->keep_bits && !index->is_auto && !index->clamps &&
                !index->chooses_clamp && !index->needs_thresholds &&
                settings->scheme == TLU_BY_AWAY && !options->sites_files->len;
    if (settings->ezkl.repairs && !fits && !tlu_is_given(options, "target"))
        return tlu_bad_input(
            error,
            "--for-ezkl needs --scale, and cannot go with rounded tables, --form, --sites or another --rebase");
    settings->ezkl.repairs &= fits;
    if (tlu_is_ezkl(settings))
        settings->index.is_exact = settings->fuses = false;
    // A table that is far wider than lookup_range fails whatever it holds, and can be slow to
    // build.
    if (tlu_has_ezkl_file(settings) && !tlu_is_given(options, "max-index-bits"))
        settings->index.max_index_bits =
            CLAMP(tlu_range_width(settings->ezkl.lookup_range) + 1, 18, TLU_MAX_INDEX_BITS);
    return true;
}

// Fixed point has defaults of its own.
static bool settle_fixed_point(TluOptions *options, GError **error) {
    TluSettings *settings = &options->settings;
    TluFixedOptions *fixed = &settings->fixed;
    bool has_param_scale = tlu_is_given(options, "param-scale");
    if (options->ezkl_settings) {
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
    if ((words && !(check_switches(words, error) &&
                    take_words((Reader){options, usage, false}, words, error))) ||
        !check_files(options, usage, error) || !check_conflicts(options, error))
        return false;
    for (guint i = 0; i < options->sites_files->len; i++)
        if (!tlu_tunings_read(g_array_index(options->sites_files, char *, i), options->arena,
                              options->tunings, error))
            return false;
    if (!follow_target(options, usage, error))
        return false;
    settle_clamp(options);
    if (!settle_fixed_point(options, error) || !settle_for_ezkl(options, error) ||
        !settle_policy(options, usage->groups, error))
        return false;
    options->settings.tunings = (TluTuning *)options->tunings->data;
    options->settings.tuning_count = options->tunings->len;
    options->settings.dimensions = (TluDimension *)options->dimensions->data;
    options->settings.dimension_count = options->dimensions->len;
    options->settings.assumptions = (TluAssumption *)options->assumptions->data;
    options->settings.assumption_count = options->assumptions->len;
    return true;
}
