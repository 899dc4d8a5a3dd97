#include "cli/summary.h"

#include <inttypes.h>

#include "cli/outside.h"
#include "cli/text.h"

static uint64_t bytes_of_a_cell(const TluSite *site) {
    enum { HEADER_BYTES = 256, STEP_BYTES = 16 };
    size_t size = tlu_type_size(tlu_table_type(tlu_site_output(site)));
    if (!tlu_site_has_forms(site))
        return tlu_site_entries(site) * size;
    size += tlu_type_size(tlu_table_type(site->inputs->domain));
    return HEADER_BYTES +
           tlu_site_form_steps(site) * (site->program.inputs > 1 ? STEP_BYTES : size);
}

TluNeeds *tlu_plan_needs(const TluPlan *plan, const TluRecipes *recipes) {
    TluNeeds *needs = g_new0(TluNeeds, plan->sites->len + 1), *total = &needs[plan->sites->len];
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
            g_string_append(widths, " assumed (none proved)");
        g_string_append_printf(
            removed, "%s%s%d", comma,
            input->rule.clamps && input->rule.shift && site->cell_count > 1 ? "<=" : "",
            input->rule.shift);
        g_string_append_printf(indices, "%s%c%d", comma, input->rule.is_signed ? 'i' : 'u',
                               input->rule.bits);
    }
    if (site->inputs->rule.clamps)
        g_string_append(indices, " clamped");
    tlu_grid_add(grid, "%s", widths->str);
    bool is_lookup = tlu_site_is_lookup(site);
    tlu_grid_add(grid, "%s", is_lookup ? removed->str : "-");
    tlu_grid_add(grid, "%s", is_lookup ? indices->str : describe_forms(plan, site));
}

static void add_site(TluGrid *grid, const TluPlan *plan, const TluSite *site, const TluTally *tally,
                     const TluNeeds *needs) {
    TluRange output = tlu_site_output(site);
    tlu_grid_add(grid, "%s", site->name);
    add_inputs(grid, plan, site);
    tlu_grid_add(grid, "%s", tlu_count(site->cell_count).text);
    tlu_grid_add(grid, "%s", tlu_count(tally ? tlu_site_tables(site) : needs->tables).text);
    tlu_grid_add(grid, "%s", tlu_amount((double)tlu_site_points(site)).text);
    tlu_grid_add(grid, "%" PRId64 "..%" PRId64, output.lo, output.hi);
    if (tally) {
        tlu_grid_add(grid, "%s", tlu_share(tlu_tally_inexact(tally), tally->points).text);
        tlu_grid_add(grid, "%" PRIu64, tally->max_error);
    } else {
        tlu_grid_add(grid, "%s", tlu_bytes(needs->bytes).text);
    }
}

static void print_remarks(FILE *stream, const char *title, const GArray *remarks) {
    if (remarks->len)
        fprintf(stream, "\n%s\n", title);
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *remark = &g_array_index(remarks, TluRemark, i);
        tlu_print(stream, "  %s: %s", remark->node, remark->reason);
    }
}

void tlu_print_sites(FILE *stream, const TluPlan *plan, const TluResults *results,
                     const TluNeeds *needs) {
    static const char *const HEADINGS[] = {"site",  "width",  "removed", "index",
                                           "cells", "tables", "points",  "output"};
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluGrid *grid = tlu_grid_new(arena, results ? "lrrrrrrrrr" : "lrrrrrrrr");
    for (size_t i = 0; i < G_N_ELEMENTS(HEADINGS); i++)
        tlu_grid_add(grid, "%s%s", !results && g_str_equal(HEADINGS[i], "tables") ? "max " : "",
                     HEADINGS[i]);
    tlu_grid_add(grid, "%s", results ? "inexact" : "size");
    if (results)
        tlu_grid_add(grid, "error");
    for (guint i = 0; i < plan->sites->len; i++)
        add_site(grid, plan, tlu_plan_site(plan, i), results ? tlu_results_tally(results, i) : NULL,
                 results ? NULL : &needs[i]);
    if (plan->sites->len)
        tlu_grid_print(grid, stream);
    tlu_print_outside(stream, plan, results);
    print_remarks(stream, "Skipped, and so not verified:", plan->skipped);
    print_remarks(stream, "At the model's edges, in floats:", plan->edges);
    fputc('\n', stream);
}

void tlu_print_checks(FILE *stream, const TluPlan *plan, const TluResults *results) {
    static const char *const HEADINGS[] = {"check", "against",  "inputs",   "differ",
                                           "error", "first at", "expected", "got"};
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluGrid *grid = tlu_grid_new(arena, "llrrrrrr");
    for (size_t i = 0; i < G_N_ELEMENTS(HEADINGS); i++)
        tlu_grid_add(grid, "%s", HEADINGS[i]);
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const TluTally *tally = tlu_results_tally(results, i);
        int64_t worst[] = {tally->worst.input[0], tally->worst.expected, tally->worst.got};
        tlu_grid_add(grid, "%s", site->name);
        tlu_grid_add(grid, "%s", site->ops);
        tlu_grid_add(grid, "%s", tlu_count(tally->points).text);
        tlu_grid_add(grid, "%s", tlu_count(tlu_tally_inexact(tally)).text);
        tlu_grid_add(grid, "%" PRIu64, tally->max_error);
        for (size_t k = 0; k < G_N_ELEMENTS(worst); k++)
            tlu_grid_add(grid, "%s",
                         tally->max_error ? tlu_arena_printf(arena, "%" PRId64, worst[k]) : "-");
    }
    tlu_grid_print(grid, stream);
    fputc('\n', stream);
}

static void add_node(TluGrid *grid, const TluListed *node) {
    g_autoptr(GString) inputs = g_string_new(NULL);
    for (uint32_t i = 0; i < node->input_count; i++)
        g_string_append_printf(inputs, "%s%s", i ? ", " : "", node->inputs[i]);
    tlu_grid_add(grid, "%s", node->name);
    tlu_grid_add(grid, "%s%s%s", node->op, node->part ? ":" : "", node->part ? node->part : "");
    tlu_grid_add(grid, "%s", tlu_shape_text(&node->shape).text);
    if (node->has_scale)
        tlu_grid_add(grid, "%d", node->scale);
    else
        tlu_grid_add(grid, "-");
    if (node->has_range)
        tlu_grid_add(grid, "%" PRId64 "..%" PRId64, node->range.lo, node->range.hi);
    else
        tlu_grid_add(grid, "-");
    if (node->divisor)
        tlu_grid_add(grid, "%d, /%" PRId64, node->wide_scale, node->divisor);
    else
        tlu_grid_add(grid, "-");
    tlu_grid_add(grid, "%s%s%s", node->output, inputs->len ? " <- " : "", inputs->str);
}

void tlu_print_nodes(FILE *stream, const TluPlan *plan) {
    static const char *const HEADINGS[] = {"node",  "op",           "shape",           "scale",
                                           "range", "rebased from", "output <- inputs"};
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluGrid *grid = tlu_grid_new(arena, "lllrrrl");
    for (size_t i = 0; i < G_N_ELEMENTS(HEADINGS); i++)
        tlu_grid_add(grid, "%s", HEADINGS[i]);
    for (guint i = 0; i < plan->nodes->len; i++)
        add_node(grid, &g_array_index(plan->nodes, TluListed, i));
    tlu_grid_print(grid, stream);
    fputc('\n', stream);
}

void tlu_print_outlook(FILE *stream, const TluPlan *plan, const TluNeeds *total) {
    tlu_print_failures(stream, plan, NULL);
    tlu_print(stream,
              "PLAN: %s with %s on %s domains, in at most %s (%s); %s. Nothing is built or "
              "checked yet.",
              tlu_count_of(plan->sites->len, "site").text,
              tlu_count_of(tlu_plan_points(plan), "point").text, tlu_plan_basis(plan),
              tlu_count_of(total->tables, "table").text, tlu_bytes(total->bytes).text,
              tlu_count_of(plan->skipped->len, "skipped node").text);
}

void tlu_print_estimate(FILE *stream, const TluEstimate *estimate, TluMethod method, int threads) {
    tlu_print(
        stream,
        "Compiling will build about %s entries and, by %s, make about %s evaluations: roughly %s on %s here.",
        tlu_amount(estimate->entries).text, TLU_METHODS[method],
        tlu_amount(estimate->evaluations).text, tlu_duration(estimate->seconds / threads).text,
        tlu_count_of((uint64_t)threads, "thread").text);
}
