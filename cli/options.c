#include "cli/options.h"

#include "cli/values.h"
#include "io/ezkl.h"
#include "io/ranges.h"

typedef enum {
    OUTPUT,
    MODEL,
    SITE,
    CELL,
    KEEP_BITS,
    ROUNDING,
    MAX_INDEX_BITS,
    NO_PROTECTION,
    NO_FUSE,
    SCALE,
    PARAM_SCALE,
    REBASE_MULTIPLIER,
    REBASE,
    LIMIT_BITS,
    EZKL_SETTINGS,
    DIM,
    INPUT_RANGE,
    RANGES,
    NODES,
    METHOD,
    MAX_ERROR,
    ALLOW_UNDEFINED,
    FAIL_ON_SKIPPED,
    STATE,
    BASELINE,
    SHARD,
    SUMMARIZE,
    TO,
    SIMPLIFY,
    KEEP_OUTPUTS,
    REMOVE_OP,
    CUT_AT,
    CUT_AFTER,
    GATHER_TO_MATMUL,
    IF_PRESENT,
    QUIET,
    JSON,
    HELP,
    OPTIONS,
} Option;

static const struct {
    const char *name;
    char letter;
    unsigned group;
    const char *value; // NULL for a switch
    const char *help;
} TABLE[OPTIONS] = {
    [OUTPUT] = {"output", 'o', TLU_TAKES_OUTPUT, "PATH", "Where to write"},
    [MODEL] = {"model", 0, TLU_TAKES_MODEL, "MODEL",
               "The model that the artifact was compiled from"},
    [SITE] = {"site", 0, TLU_TAKES_PLACE, "NAME", "Show one site"},
    [CELL] = {"cell", 0, TLU_TAKES_PLACE, "N", "Show one cell of it, and where its table is"},
    [KEEP_BITS] = {"keep-bits", 0, TLU_TAKES_SETTINGS, "N",
                   "Round each input to 1 to 16 bits (default 16; with --scale, not at all)"},
    [ROUNDING] = {"rounding", 0, TLU_TAKES_SETTINGS, "MODE",
                  "exact (default), truncate or approximate"},
    [MAX_INDEX_BITS] = {"max-index-bits", 0, TLU_TAKES_SETTINGS, "N",
                        "The widest index allowed (default 16; unrounded, 24)"},
    [NO_PROTECTION] = {"no-overflow-protection", 0, TLU_TAKES_SETTINGS, NULL,
                       "Add no bit where rounding up overflows"},
    [NO_FUSE] = {"no-fuse", 0, TLU_TAKES_SETTINGS, NULL, "End each site at its first quantizer"},
    [SCALE] = {"scale", 0, TLU_TAKES_SETTINGS, "S",
               "Lower a float model to fixed point, with S bits of fraction"},
    [PARAM_SCALE] = {"param-scale", 0, TLU_TAKES_SETTINGS, "S",
                     "The same for its constants (default --scale)"},
    [REBASE_MULTIPLIER] = {"rebase-multiplier", 0, TLU_TAKES_SETTINGS, "N",
                           "Rebase to N times the larger scale (default 1)"},
    [REBASE] = {"rebase", 0, TLU_TAKES_SETTINGS, "SCHEME",
                "table (default), away (default with --scale), up, floor or double"},
    [LIMIT_BITS] = {"limit-bits", 0, TLU_TAKES_SETTINGS, "N",
                    "Fail where a site's input leaves N signed bits"},
    [EZKL_SETTINGS] = {"ezkl-settings", 0, TLU_TAKES_SETTINGS, "FILE",
                       "Follow ezkl, with the scales and limits of its settings.json"},
    [NODES] = {"nodes", 0, TLU_TAKES_LISTING, NULL,
               "List each node, with its scale, range and rebase"},
    [DIM] = {"dim", 0, TLU_TAKES_SETTINGS, "NAME=N", "Bind a symbolic dimension (default 1)"},
    [INPUT_RANGE] = {"input-range", 0, TLU_TAKES_SETTINGS, "[NAME=]LO:HI",
                     "Assume that an input lies in this range"},
    [RANGES] = {"ranges", 0, TLU_TAKES_SETTINGS, "FILE",
                "Assume ranges from JSON: {\"tensor\": [lo, hi]}"},
    [METHOD] = {"method", 0, TLU_TAKES_METHOD, "NAME", "prove (default), enumerate or reference"},
    [MAX_ERROR] = {"max-error", 0, TLU_TAKES_POLICY, "N",
                   "Fail if a site is off by more than N steps"},
    [ALLOW_UNDEFINED] = {"allow-undefined", 0, TLU_TAKES_POLICY, NULL,
                         "Pass even where a function is undefined"},
    [FAIL_ON_SKIPPED] = {"fail-on-skipped", 0, TLU_TAKES_POLICY, NULL,
                         "Fail if any node has no table"},
    [STATE] = {"state", 0, TLU_TAKES_STATE | TLU_TAKES_SWEEP, "DIR",
               "Keep finished work there, and resume from it"},
    [BASELINE] = {"baseline", 0, TLU_TAKES_SWEEP, "DIR",
                  "Compare each run with this earlier sweep"},
    [SHARD] = {"shard", 0, TLU_TAKES_SWEEP, "K/N", "Do the Kth of N shares of the runs"},
    [SUMMARIZE] = {"summarize", 0, TLU_TAKES_SWEEP, NULL,
                   "Run nothing, and summarize what has finished"},
    [TO] = {"to", 0, TLU_TAKES_FORMAT, "FORMAT", "onnx, or ezkl for a folder"},
    [SIMPLIFY] = {"simplify", 0, TLU_TAKES_EDITS, NULL,
                  "Remove Identity nodes and unused constants"},
    [KEEP_OUTPUTS] = {"keep-outputs", 0, TLU_TAKES_EDITS, "A,B",
                      "Make these tensors the only outputs"},
    [REMOVE_OP] = {"remove-op", 0, TLU_TAKES_EDITS, "TYPE",
                   "Have each such node pass on its first variable input"},
    [CUT_AT] = {"cut-at", 0, TLU_TAKES_EDITS, "TYPE|NAME",
                "End the model at the first such node's input"},
    [CUT_AFTER] = {"cut-after", 0, TLU_TAKES_EDITS, "TYPE|NAME",
                   "End the model at the first such node's output"},
    [GATHER_TO_MATMUL] = {"gather-to-matmul", 0, TLU_TAKES_EDITS, "PRE.onnx",
                          "Take indices one-hot, as PRE.onnx makes them"},
    [IF_PRESENT] = {"if-present", 0, TLU_TAKES_EDITS, NULL,
                    "Pass over an edit that matches nothing"},
    [QUIET] = {"quiet", 'q', TLU_TAKES_METHOD | TLU_TAKES_SWEEP, NULL, "Show no progress"},
    [JSON] = {"json", 0, TLU_TAKES_JSON, NULL, "Print one JSON document in place of the table"},
    [HELP] = {"help", 'h', ~0U, NULL, "Show this help"},
};

static bool apply_setting(TluSettings *settings, Option option, const char *name, const char *text,
                          GError **error) {
    TluFixedOptions *fixed = &settings->fixed;
    int choice = 0;
    switch (option) {
    case KEEP_BITS:
        return tlu_parse_bits(name, text, 1, TLU_MAX_KEEP_BITS, &settings->index.keep_bits, error);
    case MAX_INDEX_BITS:
        return tlu_parse_bits(name, text, 1, TLU_MAX_INDEX_BITS, &settings->index.max_index_bits,
                              error);
    case ROUNDING:
        settings->index.rounding = choice = tlu_parse_choice(name, text, TLU_ROUNDINGS, error);
        break;
    case NO_PROTECTION: settings->index.protects = false; break;
    case NO_FUSE: settings->fuses = false; break;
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
    const char *name = tlu_arena_printf(options->arena, "--%s", TABLE[option].name);
    int choice = 0;
    if (text && g_str_has_prefix(text, "--"))
        return tlu_bad_input(error, "%s needs %s, but the option %s follows it", name,
                             TABLE[option].value, text);
    options->given |= UINT64_C(1) << option;
    if (option >= KEEP_BITS && option <= LIMIT_BITS)
        return apply_setting(settings, option, name, text, error);
    switch (option) {
    case OUTPUT: options->output = text; break;
    case MODEL: options->model = text; break;
    case SITE: options->site = text; break;
    case CELL: return tlu_parse_number(name, text, 0, INT64_MAX, &options->cell, error);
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
    case FAIL_ON_SKIPPED: settings->policy.fails_on_skipped = true; break;
    case STATE: options->state = text; break;
    case BASELINE: options->baseline = text; break;
    case SHARD: return tlu_parse_shard(options, text, error);
    case SUMMARIZE: options->only_summarizes = true; break;
    case QUIET: options->is_quiet = true; break;
    case JSON: options->wants_json = true; break;
    case IF_PRESENT: options->allows_no_match = true; break;
    case TO:
        options->format = text;
        return tlu_parse_choice(name, text, (const char *[]){"onnx", "ezkl", NULL}, error) >= 0;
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

static gboolean collect(const char *name, const char *text, void *data,
                        G_GNUC_UNUSED GError **error) {
    Collector *collector = data;
    Given given = {*name ? 0 : OPTIONS,
                   text ? tlu_arena_printf(collector->arena, "%s", text) : NULL};
    while (given.option < OPTIONS &&
           (name[1] == '-' ? !g_str_equal(name + 2, TABLE[given.option].name)
                           : name[1] != TABLE[given.option].letter))
        given.option++;
    g_array_append_val(collector->given, given);
    return true;
}

// GLib leaves a value's bytes alone only if it is a file name.
static GOptionContext *new_context(Collector *collector) {
    GOptionEntry entries[OPTIONS + 2] = {[OPTIONS] = {G_OPTION_REMAINING,
                                                      .flags = G_OPTION_FLAG_FILENAME,
                                                      G_OPTION_ARG_CALLBACK, (void *)collect}};
    for (Option i = 0; i < OPTIONS; i++)
        entries[i] = (GOptionEntry){TABLE[i].name, TABLE[i].letter,
                                    TABLE[i].value ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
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
    g_string_printf(text, "Usage: tluforge %s %s [options]\n\n%s.\n\nOptions:\n", usage->name,
                    usage->operand, usage->summary);
    for (Option i = 0; i < OPTIONS; i++) {
        const char *letter =
            TABLE[i].letter ? tlu_arena_printf(arena, "-%c, ", TABLE[i].letter) : "";
        const char *form = tlu_arena_printf(arena, "%s--%s %s", letter, TABLE[i].name,
                                            TABLE[i].value ? TABLE[i].value : "");
        if (TABLE[i].group & usage->groups)
            g_string_append_printf(text, "  %-29s%s\n", form, TABLE[i].help);
    }
    return tlu_arena_printf(arena, "%s\nExamples:\n%s", text->str, usage->examples);
}

static bool is_given(const TluOptions *options, Option option) {
    return options->given >> option & 1;
}

static bool take_ezkl_settings(TluOptions *options, GError **error) {
    static const Option DECIDED[] = {SCALE, PARAM_SCALE, REBASE_MULTIPLIER, REBASE, KEEP_BITS};
    for (size_t i = 0; i < G_N_ELEMENTS(DECIDED); i++)
        if (is_given(options, DECIDED[i]))
            return tlu_bad_input(error,
                                 "--ezkl-settings decides what --%s would; give only one of them",
                                 TABLE[DECIDED[i]].name);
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
            TABLE[is_given(options, PARAM_SCALE) ? PARAM_SCALE : REBASE_MULTIPLIER].name);
    if (fixed->is_on && !is_given(options, KEEP_BITS)) {
        settings->index.keep_bits = 0;
        settings->index.max_index_bits =
            is_given(options, MAX_INDEX_BITS) ? settings->index.max_index_bits : TLU_MAX_INDEX_BITS;
    }
    return true;
}

static bool apply_all(TluOptions *options, const TluUsage *usage, const GArray *all,
                      GError **error) {
    for (guint i = 0; i < all->len; i++) {
        Given given = g_array_index(all, Given, i);
        if (given.option == OPTIONS &&
            (usage->groups & TLU_TAKES_TWO_FILES ? options->other : options->input))
            return tlu_bad_input(error, "'%s' is one file too many: tluforge %s %s", given.text,
                                 usage->name, usage->operand);
        if (given.option == OPTIONS)
            *(options->input ? &options->other : &options->input) = given.text;
        else if (!(TABLE[given.option].group & usage->groups))
            return tlu_bad_input(error, "%s does not take --%s; see `tluforge %s --help`",
                                 usage->name, TABLE[given.option].name, usage->name);
        else if (!apply(options, given.option, given.text, error))
            return false;
    }
    if (!options->input)
        return tlu_bad_input(error, "name a file: tluforge %s %s", usage->name, usage->operand);
    if (!settle_fixed_point(options, error))
        return false;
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
                            .settings = TLU_DEFAULT_SETTINGS,
                            .dimensions = tlu_arena_array(arena, sizeof(TluDimension)),
                            .assumptions = tlu_arena_array(arena, sizeof(TluAssumption)),
                            .edits = tlu_arena_array(arena, sizeof(TluEdit))};
    return options;
}

TluOptions *tlu_options_parse(TluArena *arena, const TluUsage *usage, char **arguments,
                              GError **error) {
    TluOptions *options = new_options(arena);
    Collector collector = {arena, tlu_arena_array(arena, sizeof(Given))};
    g_autoptr(GOptionContext) context = new_context(&collector);
    g_auto(GStrv) words = g_strdupv(arguments);
    g_autoptr(GError) failure = NULL;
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
    while (option <= FAIL_ON_SKIPPED && (option == NODES || !g_str_equal(name, TABLE[option].name)))
        option++;
    return option;
}

static TluOptionKind kind_of(const char *name) {
    Option option = run_option(name);
    if (option > FAIL_ON_SKIPPED || !TABLE[option].value)
        return option > FAIL_ON_SKIPPED ? TLU_NO_OPTION : TLU_SWITCH;
    if (option == DIM || option == INPUT_RANGE)
        return TLU_NAMING;
    return g_str_equal(TABLE[option].value, "FILE") ? TLU_FILE_NAME : TLU_WORD;
}

static bool check_value(const char *name, const char *value, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    return apply(new_options(arena), run_option(name), value, error);
}

const TluOptionRules TLU_OPTION_RULES = {kind_of, check_value};
