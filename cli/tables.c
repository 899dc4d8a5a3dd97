#include "cli/tables.h"

#include <inttypes.h>

#include "cli/text.h"
#include "io/sweep/folder.h"

// Until it is built, a cell of one input may yet turn out to be affine.
static const char *describe_forms(const TluPlan *plan, const TluSite *site) {
    if (site->form != TLU_THRESHOLDS || site->options.needs_thresholds)
        return tlu_site_form_name(plan, site);
    if (!plan->tables->len)
        return "affine/thresholds";
    uint32_t affine = tlu_site_cells_of_form(plan, site, TLU_AFFINE);
    return affine && affine < site->cell_count ? "affine+thresholds"
                                               : tlu_site_form_name(plan, site);
}

static void add_inputs(TluGrid *grid, const TluPlan *plan, const TluSite *site) {
    g_autoptr(GString) widths = g_string_new(NULL), removed = g_string_new(NULL);
    g_autoptr(GString) indices = g_string_new(NULL);
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        const TluSiteInput *input = &site->inputs[k];
        const char *comma = k ? "," : "";
        char sign = input->domain.lo < 0 ? 'i' : 'u';
        g_string_append_printf(widths, "%s%c%d", comma, sign, tlu_range_width(input->domain));
        if (input->is_assumed && input->proved_width)
            g_string_append_printf(widths, " assumed (%d proved)", input->proved_width);
        else if (input->is_assumed)
            g_string_append(widths, " assumed");
        g_string_append_printf(
            removed, "%s%s%d", comma,
            input->rule.clamps && input->rule.shift && site->cell_count > 1 ? "<=" : "",
            input->rule.shift);
        g_string_append_printf(indices, "%s%c%d", comma, input->rule.is_signed ? 'i' : 'u',
                               input->rule.bits);
    }
    if (site->inputs->rule.clamps)
        g_string_append(indices, " clamped");
    bool is_lookup = tlu_site_is_lookup(site);
    tlu_grid_add(grid, widths->str, is_lookup ? removed->str : "-",
                 is_lookup ? indices->str : describe_forms(plan, site));
}

#define RESULT_COLUMNS "site|>width|>removed|>index|>cells|>tables|>points|>output|>inexact|>error"

static void print_site_rows(const TluPlan *plan, const TluResults *results, const TluNeeds *needs) {
    bool has_distances = results && tlu_plan_has_ideals(plan);
    TluGrid *grid = tlu_grid_new(
        has_distances ? RESULT_COLUMNS "|>distance"
        : results     ? RESULT_COLUMNS
                      : "site|>width|>removed|>index|>cells|>max tables|>points|>output|>size");
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const TluTally *tally = results ? tlu_results_tally(results, i) : NULL;
        tlu_grid_add(grid, site->name);
        add_inputs(grid, plan, site);
        tlu_grid_add(grid, tlu_count(site->cell_count).text,
                     tlu_count(tally ? tlu_site_tables(site) : needs[i].tables).text,
                     tlu_amount((double)tlu_site_points(site)).text,
                     tlu_span(tlu_site_output(site)).text);
        if (tally)
            tlu_grid_add(grid, tlu_share(tlu_tally_inexact(tally), tally->points).text,
                         tlu_words("%" PRIu64, tlu_site_error(site, tally)).text);
        else
            tlu_grid_add(grid, tlu_bytes(needs[i].bytes).text);
        if (has_distances)
            tlu_grid_add(grid, site->ideal.length ? tlu_words("%" PRIu64, tally->distance.max).text
                                                  : "-");
    }
    tlu_grid_print(grid);
}

static void print_nodes(const TluPlan *plan) {
    TluGrid *grid = tlu_grid_new("node|op|shape|>scale|>range|>rebased from|output <- inputs");
    for (guint i = 0; i < plan->nodes->len; i++) {
        const TluListed *it = &g_array_index(plan->nodes, TluListed, i);
        g_autofree char *op = g_strjoin(":", it->op, it->part, NULL);
        g_autoptr(GString) flow = g_string_new(it->output);
        for (uint32_t k = 0; k < it->input_count; k++)
            g_string_append_printf(flow, "%s%s", k ? ", " : " <- ", it->inputs[k]);
        tlu_grid_add(grid, it->name, op, tlu_shape_text(&it->shape).text,
                     it->has_scale ? tlu_words("%d", it->scale).text : "-",
                     it->has_range ? tlu_span(it->range).text : "-",
                     it->divisor ? tlu_words("%d, /%" PRId64, it->wide_scale, it->divisor).text
                                 : "-",
                     flow->str);
    }
    tlu_grid_print(grid);
    putchar('\n');
}

// Says what becomes of the inputs that assumed ranges leave out. `tally` may be NULL.
static void print_outside(const TluSite *site, const TluTally *tally) {
    uint64_t outside = tlu_site_outside(site), beyond = tlu_site_beyond(site),
             proved = tlu_site_proved_points(site);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s of the proved domain", tlu_share(outside, proved).text);
    if (site->inputs->rule.clamps)
        g_string_append(line, "; it is clamped");
    if (tally && tally->max_error)
        g_string_append_printf(line, ", and errs by up to %s",
                               tlu_count_of(tally->max_error, "step").text);
    else if (tally && tally->points)
        g_string_append(line, ", with no error");
    if (tally && tally->faults[TLU_UNDEFINED])
        g_string_append_printf(line, " where the function is defined");
    if (beyond)
        g_string_append_printf(line, "; %s overflows", tlu_share(beyond, proved).text);
    if (!site->inputs->rule.clamps && beyond < outside)
        g_string_append(line, "; what does not overflow is not checked");
    tlu_print(stdout, "  %s: %s", site->name, line->str);
}

static void print_remarks(const char *title, const GArray *remarks) {
    fputs(remarks->len ? title : "", stdout);
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *remark = &g_array_index(remarks, TluRemark, i);
        tlu_print(stdout, "  %s: %s", remark->node, remark->reason);
    }
}

// Nothing is known outside the range of a site with no proved domain, so it has no line.
static void print_outsides(const TluPlan *plan, const TluResults *results) {
    const char *title = "\nOutside the assumed ranges:\n";
    for (guint i = 0; i < plan->sites->len; i++)
        if (tlu_plan_site(plan, i)->has_outside) {
            fputs(title, stdout);
            title = "";
            print_outside(tlu_plan_site(plan, i), results ? tlu_results_outside(results, i) : NULL);
        }
    print_remarks(title, plan->identities);
}

void tlu_print_sites(const TluDriver *driver) {
    const TluPlan *plan = driver->plan;
    if (!plan)
        return;
    if (plan->settings.lists_nodes)
        print_nodes(plan);
    if (plan->sites->len)
        print_site_rows(plan, driver->results, driver->needs);
    print_outsides(plan, driver->results);
    print_remarks("\nSkipped, and so not verified:\n", plan->skipped);
    print_remarks("\nAt the model's edges, in floats:\n", plan->edges);
    putchar('\n');
}

// Each check shows the first input at which it has its largest error.
void tlu_print_checks(const TluDriver *driver) {
    TluGrid *grid = tlu_grid_new("check|against|>inputs|>differ|>error|>first at|>expected|>got");
    for (guint i = 0; i < driver->plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(driver->plan, i);
        const TluTally *tally = tlu_results_tally(driver->results, i);
        int64_t worst[] = {tally->worst.input[0], tally->worst.expected, tally->worst.got};
        tlu_grid_add(grid, site->name, site->ops, tlu_count(tally->points).text,
                     tlu_count(tlu_tally_inexact(tally)).text,
                     tlu_words("%" PRIu64, tally->max_error).text);
        for (size_t k = 0; k < G_N_ELEMENTS(worst); k++)
            tlu_grid_add(grid, tally->max_error ? tlu_words("%" PRId64, worst[k]).text : "-");
    }
    tlu_grid_print(grid);
    putchar('\n');
}

static TluWords count_in(const json_t *object, const char *key, const char *absent) {
    const json_t *number = json_object_get(object, key);
    return json_is_integer(number) ? tlu_count((uint64_t)json_integer_value(number))
                                   : tlu_words("%s", absent);
}

static void add_width(TluGrid *grid, const char *site, const json_t *width) {
    static const char *const COSTS[] = {"lookups", "rounding",    "clamping",
                                        "lookup",  "widest_bits", "bootstraps"};
    const json_t *second = tlu_json_item(width, "inputs", 1);
    TluWords index = count_in(tlu_json_item(width, "inputs", 0), "index_bits", "?");
    if (second)
        index = tlu_words("%s,%s", index.text, count_in(second, "index_bits", "?").text);
    tlu_grid_add(grid, site, count_in(width, "keep_bits", "?").text, index.text,
                 tlu_share((uint64_t)tlu_json_number(width, "inexact"),
                           (uint64_t)tlu_json_number(width, "points"))
                     .text,
                 tlu_words("%s%s%s", count_in(width, "max_error", "?").text,
                           tlu_json_number(width, "overflows") ? ", overflows" : "",
                           tlu_json_number(width, "undefined") ? ", undefined" : "")
                     .text,
                 tlu_bytes((uint64_t)tlu_json_number(width, "table_bytes")).text);
    for (size_t k = 0; k < G_N_ELEMENTS(COSTS); k++)
        tlu_grid_add(grid, count_in(json_object_get(width, "cost"), COSTS[k], "?").text);
    const json_t *complexity = json_object_get(json_object_get(width, "cost"), "complexity");
    tlu_grid_add(
        grid, json_is_real(complexity) ? tlu_words("%.1e", json_real_value(complexity)).text : "?");
}

void tlu_print_costs(const TluDriver *driver) {
    TluGrid *grid = tlu_grid_new(
        "site|>keep|>index|>inexact|>error|>tables|>lookups|>round|>clamp|>look up|>widest|>bootstraps|>complexity");
    const json_t *sites = json_object_get(driver->document, "sites"), *site, *width;
    for (size_t i = 0; (site = json_array_get(sites, i)); i++)
        for (size_t k = 0; (width = tlu_json_item(site, "widths", k)); k++)
            add_width(grid, k ? "" : tlu_json_word(site, "name"), width);
    tlu_grid_print(grid);
    puts(
        "\nUnder Concrete, each lookup takes the bootstraps in `round`, `clamp` and `look up`, on tables of up to `widest` bits.\n"
        "`complexity` estimates the figure of that name from Concrete's compiler, to which its time is proportional.");
}

void tlu_print_runs(const TluDriver *driver) {
    bool has_baseline = json_is_string(json_object_get(driver->document, "baseline"));
    TluGrid *grid =
        tlu_grid_new(has_baseline ? "run|verdict|change|>error|why" : "run|verdict|>error|why");
    const json_t *rows = json_object_get(driver->document, "runs"), *row;
    for (size_t i = 0; (row = json_array_get(rows, i)); i++) {
        tlu_grid_add(grid, tlu_json_word(row, "name"), tlu_json_word(row, "verdict"));
        if (has_baseline)
            tlu_grid_add(grid, tlu_json_word(row, "change"));
        tlu_grid_add(grid, count_in(row, "max_error", "").text, tlu_sweep_run_reason(row));
    }
    tlu_grid_print(grid);
    putchar('\n');
}

void tlu_print_changes(const TluDriver *driver) {
    TluGrid *grid = tlu_grid_new("site|change|why");
    const json_t *sites = json_object_get(driver->document, "sites"), *site, *reason;
    for (size_t i = 0; (site = json_array_get(sites, i)); i++) {
        g_autoptr(GString) why = g_string_new(NULL);
        for (size_t k = 0; (reason = tlu_json_item(site, "reasons", k)); k++)
            g_string_append_printf(why, "%s%s", k ? "; " : "", json_string_value(reason));
        tlu_grid_add(grid, tlu_json_word(site, "name"), tlu_json_word(site, "change"), why->str);
    }
    tlu_grid_print(grid);
    putchar('\n');
}
