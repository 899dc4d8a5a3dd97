// The `cost` command. It compiles and verifies each width, so a row is what `compile` would report.
#include "driver/driver.h"
#include "io/onnx/model.h"
#include "io/settings.h"

// The width overrides any that the file of sites gives.
static TluSettings at_width(TluArena *arena, TluSettings settings, int bits) {
    TluTuning *tunings = tlu_new(arena, TluTuning, settings.tuning_count);
    for (size_t i = 0; i < settings.tuning_count; i++) {
        tunings[i] = settings.tunings[i];
        tunings[i].values[tlu_option_find("keep-bits")->site_key - 1] = -1;
        tlu_tuning_resolve(&tunings[i]);
    }
    settings.tunings = tunings;
    settings.index.keep_bits = bits;
    settings.index.is_auto = settings.index.is_exact = false;
    return settings;
}

// A site is finished once a width removes none of its bits, or is more than its index can have.
static void drop_finished(TluPlan *plan, const char *only, GHashTable *finished) {
    guint kept = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        if ((only && !g_str_equal(only, site->name)) || !tlu_site_is_lookup(site) ||
            g_hash_table_contains(finished, site->name) ||
            site->options.keep_bits > tlu_index_most_bits(&site->options, site->program.inputs))
            continue;
        if (!tlu_site_rounds(site))
            g_hash_table_add(finished, g_strdup(site->name));
        *tlu_plan_site(plan, kept++) = *site;
    }
    g_array_set_size(plan->sites, kept);
}

static void add_widths(json_t *rows, const json_t *sites, int bits) {
    json_t *site;
    for (size_t i = 0; (site = json_array_get(sites, i)); i++) {
        const char *name = tlu_json_word(site, "name");
        json_t *width = json_pack("{si}", "keep_bits", bits);
        tlu_json_copy(
            width, site,
            "inputs points inexact max_error overflows tables table_bytes cost outside undefined");
        if (!json_object_get(rows, name))
            json_object_set_new(rows, name, json_pack("{ss s[]}", "name", name, "widths"));
        json_array_append_new(json_object_get(json_object_get(rows, name), "widths"), width);
    }
}

static bool measure(TluDriver *driver, TluPlan *plan, json_t *rows, GError **error) {
    int bits = plan->settings.index.keep_bits;
    g_autofree char *scratch = g_build_filename(g_get_tmp_dir(), "tluforge", NULL);
    TluWords activity = tlu_words("keeping %s", tlu_count_of((uint64_t)bits, "bit").text);
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluSpool *spool = tlu_spool_new(arena, scratch, error);
    const TluResults *results =
        spool ? tlu_driver_work(driver, &(TluJob){plan, .spool = spool, activity.text}, error)
              : NULL;
    g_autoptr(json_t) document = results ? tlu_json_plan(plan, results) : NULL;
    add_widths(rows, json_object_get(document, "sites"), bits);
    return results != NULL;
}

bool tlu_command_cost(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    g_autoptr(json_t) rows = json_object();
    g_autoptr(GHashTable) finished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int most =
        options->settings.index.keep_bits ? options->settings.index.keep_bits : TLU_MAX_KEEP_BITS;
    for (int bits = 1; bits <= most; bits++) {
        // Only the first width passes the model's warnings on.
        TluSettings settings = at_width(driver->arena, options->settings, bits);
        g_autoptr(TluPlan) later =
            bits > 1 ? tlu_onnx_plan(options->input, &settings, NULL, driver->workers, error)
                     : NULL;
        TluPlan *plan = bits > 1 ? later : tlu_driver_read_model(driver, &settings, error);
        if (!plan || (options->site && tlu_driver_find_site(driver, plan, error) < 0))
            return false;
        tlu_plan_drop_net(plan);
        drop_finished(plan, options->site, finished);
        if (!plan->sites->len)
            break;
        if (!measure(driver, plan, rows, error))
            return false;
    }
    json_t *sites = json_array(), *row;
    const char *name;
    json_object_foreach(rows, name, row) json_array_append(sites, row);
    tlu_driver_give(driver, json_pack("{so}", "sites", sites));
    return json_array_size(sites) ||
           tlu_bad_input(error, "%s has no table, but only a rebase; --rebase table gives it one",
                         options->site ? options->site : options->input);
}
