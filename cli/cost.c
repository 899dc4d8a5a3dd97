// `cost`. Each width is compiled and verified in earnest, so a row is what `compile` would report.
#include "cli/commands.h"
#include "cli/text.h"
#include "io/onnx/model.h"

// The width overrides any that the file of sites gives.
static TluSettings at_width(TluArena *arena, TluSettings settings, int bits) {
    TluTuning *tunings = tlu_new(arena, TluTuning, settings.tuning_count);
    for (size_t i = 0; i < settings.tuning_count; i++) {
        tunings[i] = settings.tunings[i];
        tunings[i].values[TLU_TUNE_KEEP_BITS] = -1;
    }
    settings.tunings = tunings;
    settings.index.keep_bits = bits;
    settings.index.is_auto = settings.index.is_exact = false;
    return settings;
}

// Whether the site has nothing to show at this width that it did not at the last.
static bool is_finished(const TluSite *site, const json_t *row) {
    const json_t *widths = json_object_get(row, "widths");
    const json_t *inputs =
        json_object_get(json_array_get(widths, json_array_size(widths) - 1), "inputs");
    int64_t removed = 0;
    for (size_t k = 0; k < json_array_size(inputs); k++)
        removed += tlu_json_number(json_array_get(inputs, k), "lsbs_removed");
    return !tlu_site_is_lookup(site) || (inputs && !removed) ||
           site->options.keep_bits > tlu_index_most_bits(&site->options, site->program.inputs);
}

static void drop_finished(TluPlan *plan, const char *only, const json_t *rows) {
    guint kept = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        if ((!only || g_str_equal(only, site->name)) &&
            !is_finished(site, json_object_get(rows, site->name)))
            *tlu_plan_site(plan, kept++) = *site;
    }
    g_array_set_size(plan->sites, kept);
}

static void add_widths(json_t *rows, const json_t *sites, int bits) {
    static const char *const COPIED[] = {"inputs",    "points",   "inexact",     "max_error",
                                         "overflows", "tables",   "table_bytes", "cost",
                                         "outside",   "undefined"};
    json_t *site;
    for (size_t i = 0; (site = json_array_get(sites, i)); i++) {
        const char *name = tlu_json_word(site, "name");
        json_t *width = json_pack("{si}", "keep_bits", bits);
        for (size_t k = 0; k < G_N_ELEMENTS(COPIED); k++)
            json_object_set(width, COPIED[k], json_object_get(site, COPIED[k]));
        if (!json_object_get(rows, name))
            json_object_set_new(rows, name, json_pack("{ss s[]}", "name", name, "widths"));
        json_array_append_new(json_object_get(json_object_get(rows, name), "widths"), width);
    }
}

// Leaves the plan only the sites that it has measured.
static bool measure(TluRun *run, TluPlan *plan, json_t *rows, GError **error) {
    const TluOptions *options = run->options;
    int bits = plan->settings.index.keep_bits;
    if (options->site && tlu_find_site(options, plan, error) < 0)
        return false;
    drop_finished(plan, options->site, rows);
    if (!plan->sites->len)
        return true;
    g_autofree char *scratch = g_build_filename(g_get_tmp_dir(), "tluforge", NULL);
    g_autofree char *activity =
        g_strdup_printf("keeping %s", tlu_count_of((uint64_t)bits, "bit").text);
    g_autoptr(TluSpool) spool = tlu_spool_new(scratch, error);
    g_autoptr(TluResults) results =
        spool ? tlu_do_work(run, (TluJob){plan, .spool = spool, activity}, error) : NULL;
    g_autoptr(json_t) document = results ? tlu_json_plan(plan, results) : NULL;
    add_widths(rows, json_object_get(document, "sites"), bits);
    return results != NULL;
}

static void add_count(TluGrid *grid, const json_t *object, const char *key) {
    const json_t *number = json_object_get(object, key);
    tlu_grid_add(grid, "%s",
                 json_is_integer(number) ? tlu_count((uint64_t)json_integer_value(number)).text
                                         : "?");
}

static void add_width(TluGrid *grid, const json_t *width) {
    static const char *const COSTS[] = {"lookups", "rounding",    "clamping",
                                        "lookup",  "widest_bits", "bootstraps"};
    const json_t *inputs = json_object_get(width, "inputs");
    g_autoptr(GString) index = g_string_new(NULL);
    for (size_t k = 0; k < json_array_size(inputs); k++)
        g_string_append_printf(index, "%s%d", k ? "," : "",
                               (int)tlu_json_number(json_array_get(inputs, k), "index_bits"));
    add_count(grid, width, "keep_bits");
    tlu_grid_add(grid, "%s", index->str);
    tlu_grid_add(grid, "%s",
                 tlu_share((uint64_t)tlu_json_number(width, "inexact"),
                           (uint64_t)tlu_json_number(width, "points"))
                     .text);
    tlu_grid_add(grid, "%s%s%s", tlu_count((uint64_t)tlu_json_number(width, "max_error")).text,
                 tlu_json_number(width, "overflows") ? ", overflows" : "",
                 tlu_json_number(width, "undefined") ? ", undefined" : "");
    tlu_grid_add(grid, "%s", tlu_bytes((uint64_t)tlu_json_number(width, "table_bytes")).text);
    for (size_t k = 0; k < G_N_ELEMENTS(COSTS); k++)
        add_count(grid, json_object_get(width, "cost"), COSTS[k]);
}

static void print_costs(const json_t *sites) {
    static const char *const HEADINGS[] = {"site",  "keep",    "index",   "inexact",
                                           "error", "tables",  "lookups", "round",
                                           "clamp", "look up", "widest",  "bootstraps"};
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluGrid *grid = tlu_grid_new(arena, "lrrrrrrrrrrr");
    json_t *site, *width;
    for (size_t i = 0; i < G_N_ELEMENTS(HEADINGS); i++)
        tlu_grid_add(grid, "%s", HEADINGS[i]);
    for (size_t i = 0; (site = json_array_get(sites, i)); i++)
        for (size_t k = 0; (width = json_array_get(json_object_get(site, "widths"), k)); k++) {
            tlu_grid_add(grid, "%s", k ? "" : tlu_json_word(site, "name"));
            add_width(grid, width);
        }
    tlu_grid_print(grid, stdout);
    puts(
        "\nUnder Concrete, each lookup takes the bootstraps in `round`, `clamp` and `look up`, on tables of up to `widest` bits.");
}

static bool measure_widths(TluRun *run, json_t *rows, GError **error) {
    TluOptions options = *run->options;
    int most =
        options.settings.index.keep_bits ? options.settings.index.keep_bits : TLU_MAX_KEEP_BITS;
    for (int bits = 1, left = 1; bits <= most && left; bits++) {
        options.settings = at_width(options.arena, options.settings, bits);
        g_autoptr(TluPlan) plan =
            bits == 1 ? tlu_read_model(run, &options, error)
                      : tlu_onnx_plan(options.input, &options.settings, NULL, run->workers, error);
        if (!plan || !measure(run, plan, rows, error))
            return false;
        left = plan->sites->len > 0;
    }
    return json_object_size(rows) ||
           tlu_bad_input(error, "%s has no table, but only a rebase; --rebase table gives it one",
                         options.site ? options.site : options.input);
}

bool tlu_command_cost(TluRun *run, GError **error) {
    g_autoptr(json_t) rows = json_object(), sites = json_array();
    const char *name;
    json_t *row;
    if (!measure_widths(run, rows, error))
        return false;
    json_object_foreach(rows, name, row) json_array_append(sites, row);
    if (run->options->wants_json)
        tlu_print_json(json_pack("{sO}", "sites", sites));
    else
        print_costs(sites);
    return true;
}
