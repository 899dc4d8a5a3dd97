#include "cli/options.h"

#include "cli/catalogue.h"
#include "cli/values.h"
#include "io/ezkl.h"
#include "io/ranges.h"
#include "io/settings.h"
#include "src/base/nearest.h"

static bool asks_for_rounding(Option option) {
    return option >= KEEP_BITS && option <= ENTRIES && option != NO_CLAMP;
}

static bool apply_setting(TluSettings *settings, Option option, const char *name, const char *text,
                          GError **error) {
    static const char *const FORMS[] = {"auto", "thresholds", NULL};
    TluFixedOptions *fixed = &settings->fixed;
    int choice = 0;
    settings->index.is_exact &= !asks_for_rounding(option);
    switch (option) {
    case KEEP_BITS: return tlu_parse_keep_bits(text, &settings->index, error);
    case MAX_INDEX_BITS:
        return tlu_parse_bits(name, text, 1, TLU_MAX_INDEX_BITS, &settings->index.max_index_bits,
                              error);
    case ROUNDING:
        settings->index.rounding =
            (uint8_t)(choice = tlu_parse_choice(name, text, TLU_ROUNDINGS, error));
        break;
    case NO_PROTECTION: settings->index.protects = false; break;
    case CLAMPS:
    case NO_CLAMP: settings->index.clamps = option == CLAMPS; break;
    case ENTRIES:
        settings->index.entries =
            (uint8_t)(choice = tlu_parse_choice(name, text, TLU_ENTRY_KINDS, error));
        break;
    case FORM:
        settings->index.needs_thresholds =
            (choice = tlu_parse_choice(name, text, FORMS, error)) > 0;
        break;
    case TOLERANCE:
        settings->policy.tolerance =
            (uint8_t)(choice = tlu_parse_choice(name, text, TLU_TOLERANCES, error));
        break;
    case NO_FUSE: settings->fuses = false; break;
    case INTEGER_INPUTS: settings->has_integer_inputs = true; break;
    case SCALE: return tlu_parse_bits(name, text, 0, TLU_MAX_SCALE, &fixed->scale, error);
    case PARAM_SCALE:
        return tlu_parse_bits(name, text, 0, TLU_MAX_SCALE, &fixed->param_scale, error);
    case REBASE_MULTIPLIER:
        return tlu_parse_bits(name, text, 1, TLU_MAX_MULTIPLIER, &fixed->multiplier, error);
    case REBASE:
        settings->scheme = (uint8_t)(choice = tlu_parse_choice(name, text, TLU_SCHEMES, error));
        break;
    default: return tlu_parse_bits(name, text, 1, 64, &settings->limit_bits, error);
    }
    return choice >= 0;
}

static bool apply(TluOptions *options, Option option, const char *text, GError **error) {
    TluSettings *settings = &options->settings;
    const char *name = tlu_arena_printf(options->arena, "--%s", TLU_OPTIONS[option].name);
    int choice = 0;
    if (text && g_str_has_prefix(text, "--"))
        return tlu_bad_input(error, "%s needs %s, but the option %s follows it", name,
                             TLU_OPTIONS[option].value, text);
    options->given |= UINT64_C(1) << option;
    if (option >= KEEP_BITS && option <= LIMIT_BITS)
        return apply_setting(settings, option, name, text, error);
    switch (option) {
    case OUTPUT: options->output = text; break;
    case MODEL: options->model = text; break;
    case SITE: options->site = text; break;
    case CELL: return tlu_parse_number(name, text, 0, INT64_MAX, &options->cell, error);
    case SITES:
        options->sites = text;
        return tlu_tunings_read(text, options->arena, options->tunings, error);
    case TARGET: return tlu_parse_target(options, text, error);
    case WRITE_SITES: options->sites_output = text; break;
    case PROBES: options->has_probes = true; break;
    case ALLOW_FAILED: options->allows_failed = true; break;
    case EZKL_SETTINGS: options->ezkl_settings = text; break;
    case NODES: settings->lists_nodes = true; break;
    case DIM: return tlu_parse_dimension(options, text, error);
    case INPUT_RANGE: return tlu_parse_range(options, text, error);
    case RANGES:
        options->ranges = text;
        return tlu_ranges_read(text, options->arena, options->assumptions, error);
    case METHOD: options->method = choice = tlu_parse_choice(name, text, TLU_METHODS, error); break;
    case MAX_ERROR:
        return tlu_parse_number(name, text, 0, INT64_MAX, &settings->policy.max_error, error);
    case ALLOW_UNDEFINED: settings->policy.allows_undefined = true; break;
    case ALLOW_SKIPPED: options->allows_skipped = true; break;
    case FAIL_ON_SKIPPED: break;
    case STATE: options->state = text; break;
    case BASELINE: options->baseline = text; break;
    case SHARD: return tlu_parse_shard(options, text, error);
    case SUMMARIZE: options->only_summarizes = true; break;
    case QUIET: options->is_quiet = true; break;
    case JSON: options->wants_json = true; break;
    case IF_PRESENT: options->allows_no_match = true; break;
    case TO: options->format = choice = tlu_parse_choice(name, text, TLU_FORMATS, error); break;
    default:
        g_array_append_vals(options->edits, &(TluEdit){(TluEditKind)(option - SIMPLIFY), text}, 1);
    }
    return choice >= 0;
}

// An option as it was given, or with OPTIONS an operand.
typedef struct {
    Option option;
    const char *text;
} Given;

typedef struct {
    TluArena *arena;
    GArray *given; // in order, which matters among edits
} Collector;

// By its name or its letter, with the dashes.
static Option find_option(const char *name) {
    Option option = 0;
    while (option < OPTIONS && (name[1] == '-' ? !g_str_equal(name + 2, TLU_OPTIONS[option].name)
                                               : name[1] != TLU_OPTIONS[option].letter))
        option++;
    return option;
}

static gboolean collect(const char *name, const char *text, void *data,
                        G_GNUC_UNUSED GError **error) {
    Collector *collector = data;
    Given given = {*name ? find_option(name) : OPTIONS,
                   text ? tlu_arena_printf(collector->arena, "%s", text) : NULL};
    g_array_append_val(collector->given, given);
    return true;
}

// GLib leaves a value's bytes alone only if it is a file name.
static GOptionContext *new_context(Collector *collector) {
    GOptionEntry entries[OPTIONS + 2] = {[OPTIONS] = {G_OPTION_REMAINING,
                                                      .flags = G_OPTION_FLAG_FILENAME,
                                                      G_OPTION_ARG_CALLBACK, (void *)collect}};
    for (Option i = 0; i < OPTIONS; i++)
        entries[i] =
            (GOptionEntry){TLU_OPTIONS[i].name, TLU_OPTIONS[i].letter,
                           TLU_OPTIONS[i].value ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
                           G_OPTION_ARG_CALLBACK, .arg_data = (void *)collect};
    GOptionGroup *group = g_option_group_new("", "", "", collector, NULL);
    GOptionContext *context = g_option_context_new(NULL);
    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, false); // its own would exit behind the ranks' backs
    return context;
}

static const char *describe(TluArena *arena, const TluUsage *usage) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Usage: tluforge %s %s%s[options]\n\n%s.\n\nOptions:\n", usage->name,
                    usage->operand, *usage->operand ? " " : "", usage->summary);
    for (Option i = 0; i < OPTIONS; i++) {
        const char *letter =
            TLU_OPTIONS[i].letter ? tlu_arena_printf(arena, "-%c, ", TLU_OPTIONS[i].letter) : "";
        const char *form = tlu_arena_printf(arena, "%s--%s %s", letter, TLU_OPTIONS[i].name,
                                            TLU_OPTIONS[i].value ? TLU_OPTIONS[i].value : "");
        if (TLU_OPTIONS[i].group & usage->groups)
            g_string_append_printf(text, "  %-29s%s\n", form, TLU_OPTIONS[i].help);
    }
    return tlu_arena_printf(arena, "%s\nExamples:\n%s", text->str, usage->examples);
}

static bool is_given(const TluOptions *options, Option option) {
    return options->given >> option & 1;
}

static bool take_ezkl_settings(TluOptions *options, GError **error) {
    static const Option DECIDED[] = {
        SCALE, PARAM_SCALE, REBASE_MULTIPLIER, REBASE, KEEP_BITS, CLAMPS, FORM, SITES, TARGET};
    for (size_t i = 0; i < G_N_ELEMENTS(DECIDED); i++)
        if (is_given(options, DECIDED[i]))
            return tlu_bad_input(error,
                                 "--ezkl-settings decides what --%s would; give only one of them",
                                 TLU_OPTIONS[DECIDED[i]].name);
    options->settings.index.is_exact = false; // ezkl has tables, and no other form
    return tlu_ezkl_read(options->ezkl_settings, options->arena, &options->settings,
                         options->dimensions, error);
}

// Fixed point has defaults of its own.
static bool settle_fixed_point(TluOptions *options, GError **error) {
    TluSettings *settings = &options->settings;
    TluFixedOptions *fixed = &settings->fixed;
    if (options->ezkl_settings && !take_ezkl_settings(options, error))
        return false;
    if (is_given(options, SCALE)) {
        fixed->is_on = true;
        fixed->param_scale = is_given(options, PARAM_SCALE) ? fixed->param_scale : fixed->scale;
        fixed->multiplier = MAX(fixed->multiplier, 1);
        fixed->target = MAX(fixed->scale, fixed->param_scale) * fixed->multiplier;
        settings->scheme = is_given(options, REBASE) ? settings->scheme : TLU_BY_AWAY;
    }
    if (!fixed->is_on && (is_given(options, PARAM_SCALE) || is_given(options, REBASE_MULTIPLIER)))
        return tlu_bad_input(
            error, "--%s needs --scale as well",
            TLU_OPTIONS[is_given(options, PARAM_SCALE) ? PARAM_SCALE : REBASE_MULTIPLIER].name);
    if (fixed->is_on && !is_given(options, KEEP_BITS)) {
        settings->index.keep_bits = 0;
        settings->index.max_index_bits =
            is_given(options, MAX_INDEX_BITS) ? settings->index.max_index_bits : TLU_MAX_INDEX_BITS;
    }
    return true;
}

// The target's options apply wherever the user gave none of their own.
static bool follow_target(TluOptions *options, GError **error) {
    if (!options->target || options->ezkl_settings)
        return true;
    g_auto(GStrv) words = g_strsplit(options->target->options, " ", -1);
    for (char **word = words; *word; word++) {
        Option option = find_option(*word);
        const char *value = TLU_OPTIONS[option].value ? *++word : NULL;
        if (!is_given(options, option) && !(option == CLAMPS && is_given(options, NO_CLAMP)) &&
            !apply(options, option, value, error))
            return false;
    }
    return true;
}

static bool check_conflicts(const TluOptions *options, GError **error) {
    if (is_given(options, ALLOW_SKIPPED) && is_given(options, FAIL_ON_SKIPPED))
        return tlu_bad_input(
            error, "--allow-skipped is the opposite of --fail-on-skipped; give one of them");
    for (Option option = 0; options->settings.index.needs_thresholds && option < OPTIONS; option++)
        if (asks_for_rounding(option) && is_given(options, option))
            return tlu_bad_input(
                error,
                "--form is for exact sites, and --%s asks for rounded tables; give one of them",
                TLU_OPTIONS[option].name);
    return true;
}

// A command that reads no model starts from the policy that its artifact records.
static bool settle_policy(TluOptions *options, const TluUsage *usage, GError **error) {
    options->settings.policy.fails_on_skipped = usage->groups & TLU_TAKES_SETTINGS
                                                    ? !options->allows_skipped
                                                    : is_given(options, FAIL_ON_SKIPPED);
    if (!options->settings.index.is_auto)
        return true;
    if (!(TLU_OPTIONS[MAX_ERROR].group & usage->groups))
        return tlu_bad_input(
            error, "--keep-bits auto chooses one width, and cost shows them all; leave it out");
    return is_given(options, MAX_ERROR) || options->sites ||
           options->settings.policy.tolerance != TLU_STEP_IF_EXACT ||
           tlu_bad_input(error, "--keep-bits auto needs a bound to meet, such as --max-error 1");
}

static bool apply_all(TluOptions *options, const TluUsage *usage, const GArray *all,
                      GError **error) {
    for (guint i = 0; i < all->len; i++) {
        Given given = g_array_index(all, Given, i);
        const char *last = usage->groups & TLU_TAKES_TWO_FILES ? options->other : options->input;
        if (given.option == OPTIONS && (last || !*usage->operand))
            return tlu_bad_input(error, "'%s' is one file too many: tluforge %s %s", given.text,
                                 usage->name, usage->operand);
        if (given.option == OPTIONS)
            *(options->input ? &options->other : &options->input) = given.text;
        else if (!(TLU_OPTIONS[given.option].group & usage->groups))
            return tlu_bad_input(error, "%s does not take --%s; see `tluforge %s --help`",
                                 usage->name, TLU_OPTIONS[given.option].name, usage->name);
        else if (!apply(options, given.option, given.text, error))
            return false;
    }
    if (!options->input && *usage->operand)
        return tlu_bad_input(error, "name a file: tluforge %s %s", usage->name, usage->operand);
    if (!check_conflicts(options, error) || !follow_target(options, error) ||
        !settle_fixed_point(options, error) || !settle_policy(options, usage, error))
        return false;
    options->settings.tunings = (TluTuning *)options->tunings->data;
    options->settings.tuning_count = options->tunings->len;
    options->settings.dimensions = (TluDimension *)options->dimensions->data;
    options->settings.dimension_count = options->dimensions->len;
    options->settings.assumptions = (TluAssumption *)options->assumptions->data;
    options->settings.assumption_count = options->assumptions->len;
    return true;
}

static TluOptions *new_options(TluArena *arena) {
    TluOptions *options = tlu_new(arena, TluOptions, 1);
    *options = (TluOptions){arena,
                            .shards = 1,
                            .cell = -1,
                            .format = -1,
                            .settings = TLU_DEFAULT_SETTINGS,
                            .dimensions = tlu_arena_array(arena, sizeof(TluDimension)),
                            .assumptions = tlu_arena_array(arena, sizeof(TluAssumption)),
                            .tunings = tlu_arena_array(arena, sizeof(TluTuning)),
                            .edits = tlu_arena_array(arena, sizeof(TluEdit))};
    return options;
}

// GLib drops a value that is joined to a switch, so --allow-undefined=false would turn it on.
static bool check_switches(char **arguments, GError **error) {
    static const char *const AFFIRMING[] = {"true", "yes", "on", "1", NULL};
    for (char **word = arguments; *word && !g_str_equal(*word, "--"); word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        Option option = g_str_has_prefix(*word, "--") && parts[1] ? find_option(*parts) : OPTIONS;
        if (option == OPTIONS || TLU_OPTIONS[option].value)
            continue;
        g_autofree char *value = g_ascii_strdown(parts[1], -1);
        if (!g_strv_contains(AFFIRMING, value))
            return tlu_bad_input(error, "%s takes no value; leave it out to turn it off", *parts);
    }
    return true;
}

TluOptions *tlu_options_parse(TluArena *arena, const TluUsage *usage, char **arguments,
                              GError **error) {
    TluOptions *options = new_options(arena);
    Collector collector = {arena, tlu_arena_array(arena, sizeof(Given))};
    g_autoptr(GOptionContext) context = new_context(&collector);
    g_auto(GStrv) words = g_strdupv(arguments);
    g_autoptr(GError) failure = NULL;
    if (!check_switches(arguments, error))
        return NULL;
    if (!g_option_context_parse_strv(context, &words, &failure)) {
        tlu_error_set(error, TLU_BAD_INPUT, "%s; see `tluforge %s --help`", failure->message,
                      usage->name);
        return NULL;
    }
    for (guint i = 0; i < collector.given->len && !options->help; i++)
        if (g_array_index(collector.given, Given, i).option == HELP)
            options->help = describe(arena, usage);
    return options->help || apply_all(options, usage, collector.given, error) ? options : NULL;
}

static Option run_option(const char *name) {
    Option option = KEEP_BITS;
    while (option <= FAIL_ON_SKIPPED &&
           (option == NODES || !g_str_equal(name, TLU_OPTIONS[option].name)))
        option++;
    return option;
}

static TluOptionKind kind_of(const char *name) {
    Option option = run_option(name);
    if (option > FAIL_ON_SKIPPED || !TLU_OPTIONS[option].value)
        return option > FAIL_ON_SKIPPED ? TLU_NO_OPTION : TLU_SWITCH;
    if (option == DIM || option == INPUT_RANGE)
        return TLU_NAMING;
    return g_str_equal(TLU_OPTIONS[option].value, "FILE") ? TLU_FILE_NAME : TLU_WORD;
}

static const char *nearest_option(const char *name) {
    TluNearest nearest = {.typed = name};
    for (Option option = 0; option < OPTIONS; option++)
        if (kind_of(TLU_OPTIONS[option].name))
            tlu_nearest_consider(&nearest, TLU_OPTIONS[option].name);
    return nearest.name;
}

static bool check_value(const char *name, const char *value, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    return apply(new_options(arena), run_option(name), value, error);
}

const TluOptionRules TLU_OPTION_RULES = {kind_of, nearest_option, check_value};
