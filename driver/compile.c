// The commands that start from a model: `plan` and `compile`.
#include "driver/driver.h"
#include "io/file.h"
#include "io/settings.h"
#include "src/base/clock.h"
#include "src/net/hashes.h"
#include "verify/estimate.h"

static bool write_sites(const TluOptions *options, const TluPlan *plan, GError **error) {
    return !options->sites_output || tlu_tunings_write(options->sites_output, plan, error);
}

static uint64_t bytes_of_a_cell(const TluSite *site) {
    enum { HEADER_BYTES = 256, STEP_BYTES = 16 };
    size_t size = tlu_type_size(tlu_table_type(tlu_site_output(site)));
    if (!tlu_site_has_forms(site))
        return tlu_site_entries(site) * size;
    size += tlu_type_size(tlu_table_type(site->inputs->domain));
    return HEADER_BYTES +
           tlu_site_form_steps(site) * (site->program.inputs > 1 ? STEP_BYTES : size);
}

// One for each site, and then their sum, in which a recipe counts only once.
static TluNeeds *find_needs(const TluPlan *plan, const TluRecipes *recipes) {
    TluNeeds *needs = tlu_new(plan->arena, TluNeeds, plan->sites->len + 1),
             *total = &needs[plan->sites->len];
    g_autofree uint32_t *last_user = g_new0(uint32_t, recipes->firsts->len); // a site, plus 1
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const uint32_t *recipe = tlu_site_recipes(recipes, i);
        uint64_t bytes = bytes_of_a_cell(site);
        for (uint32_t cell = 0; bytes && cell < site->cell_count;
             cell++, last_user[*recipe++] = i + 1) {
            if (last_user[*recipe] != i + 1)
                needs[i] = (TluNeeds){needs[i].tables + 1, needs[i].bytes + bytes};
            if (!last_user[*recipe])
                *total = (TluNeeds){total->tables + 1, total->bytes + bytes};
        }
    }
    return needs;
}

static void add_needs(json_t *object, const TluNeeds *needs) {
    json_object_set_new(object, "max_tables", json_integer((json_int_t)needs->tables));
    json_object_set_new(object, "table_bytes", json_integer((json_int_t)needs->bytes));
}

bool tlu_command_plan(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!tlu_driver_check_output(driver, options->sites_output, TLU_OUTPUT_SITES, error))
        return false;
    TluPlan *plan = tlu_driver_read_model(driver, &options->settings, error);
    if (!plan || !write_sites(options, plan, error))
        return false;
    tlu_plan_drop_net(plan);
    const TluCensus *census = &driver->workers->census;
    g_auto(TluRecipes) recipes = tlu_recipes_find(plan);
    TluEstimate estimate = tlu_estimate(plan, &recipes, options->method, census->kernel);
    driver->needs = find_needs(plan, &recipes);
    const TluNeeds *total = &driver->needs[plan->sites->len];
    tlu_driver_say(
        driver, TLU_CLOSING,
        "Compiling will build about %s entries and make about %s evaluations by the method '%s'. That takes roughly %s on %s here.",
        tlu_amount(estimate.entries).text, tlu_amount(estimate.evaluations).text,
        TLU_METHODS[options->method], tlu_duration(estimate.seconds / census->threads).text,
        tlu_count_of((uint64_t)census->threads, "thread").text);
    tlu_driver_conclude(driver, plan, NULL);
    tlu_driver_say(
        driver, TLU_CLOSING,
        "PLAN: %s with %s on %s domains, in at most %s (%s); %s. Nothing is built or checked yet.",
        tlu_count_of(plan->sites->len, "site").text,
        tlu_count_of(tlu_plan_points(plan), "point").text, tlu_plan_basis(plan),
        tlu_count_of(total->tables, "table").text, tlu_bytes(total->bytes).text,
        tlu_count_of(plan->skipped->len, "skipped node").text);
    add_needs(driver->document, total);
    for (guint i = 0; driver->document && i < plan->sites->len; i++)
        add_needs(tlu_json_item(driver->document, "sites", i), &driver->needs[i]);
    tlu_json_add(driver->document, "{s{ss sf sf sf sf}}", "estimate",                         //
                 "method", TLU_METHODS[options->method], "entries", estimate.entries,         //
                 "evaluations", ceil(estimate.evaluations), "core_seconds", estimate.seconds, //
                 "leader_seconds", tlu_time_used());
    return true;
}

bool tlu_command_compile(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!tlu_driver_open_state(driver, error) ||
        !tlu_driver_check_output(driver, options->output, TLU_OUTPUT_ARTIFACT, error) ||
        !tlu_driver_check_output(driver, options->sites_output, TLU_OUTPUT_SITES, error))
        return false;
    if (options->sites_output && tlu_paths_coincide(options->output, options->sites_output))
        return tlu_bad_input(error, "--write-sites and -o both name '%s'", options->output);
    // Even where --state replaces it, this spool shows early that the output can be written.
    TluSpool *spool = tlu_spool_new(driver->arena, options->output, error);
    TluPlan *plan = spool ? tlu_driver_read_model(driver, &options->settings, error) : NULL;
    if (plan)
        tlu_net_hash_weights(plan->net, driver->workers);
    TluPackedNet *net = plan ? tlu_net_pack(plan, options->has_weights) : NULL;
    TluJob job = {plan, .spool = spool, "compiling"};
    const TluResults *results = plan ? tlu_driver_work(driver, &job, error) : NULL;
    // The artifact goes first, since it may not fit on the disk and the sites file may be an input.
    if (!results ||
        !tlu_artifact_write(options->output, driver->state.tag, plan, net, results,
                            tlu_spool_store(job.spool), error) ||
        !write_sites(options, plan, error))
        return false;
    const TluCensus *census = &driver->workers->census;
    tlu_driver_say(driver, TLU_NOTE, "wrote %s in %s, on %s and %s (%s)", options->output,
                   tlu_duration(tlu_now() - driver->started).text,
                   tlu_count_of((uint64_t)census->ranks, "rank").text,
                   tlu_count_of((uint64_t)census->threads, "thread").text, census->kernel->name);
    tlu_driver_conclude(driver, plan, results);
    tlu_driver_describe_run(driver, results);
    return true;
}
