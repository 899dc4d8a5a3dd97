#include "cli/closing.h"

#include <inttypes.h>

#include "cli/outside.h"
#include "cli/text.h"
#include "verify/verdict.h"

#define NOTABLE_TIES 0.001

static void append_stored(GString *line, const TluPlan *plan) {
    uint64_t forms = 0;
    for (guint i = 0; i < plan->tables->len; i++)
        forms += tlu_plan_table(plan, i)->form != TLU_TABLE;
    if (forms < plan->tables->len)
        g_string_append_printf(line, "%s, ", tlu_count_of(plan->tables->len - forms, "table").text);
    if (forms)
        g_string_append_printf(line, "%s, ", tlu_count_of(forms, "form").text);
    if (plan->tables->len)
        g_string_append(line, "and ");
}

static void append_error(GString *line, const TluPlan *plan, const TluResults *results) {
    guint worst = 0;
    for (guint i = 1; i < plan->sites->len; i++)
        if (tlu_results_tally(results, i)->max_error > tlu_results_tally(results, worst)->max_error)
            worst = i;
    const TluSite *site = tlu_plan_site(plan, worst);
    uint64_t error = tlu_results_tally(results, worst)->max_error;
    TluRange output = tlu_site_output(site);
    if (error)
        g_string_append_printf(
            line, "; the largest error is %s, in '%s', whose output spans %" PRId64 "..%" PRId64,
            tlu_count_of(error, "step").text, site->name, output.lo, output.hi);
}

static char *describe_scope(const TluPlan *plan, const TluResults *results, const TluTally *total) {
    if (!plan->sites->len)
        return g_strdup("The model needs no site, so there was no table to check.");
    GString *line = g_string_new("Checked ");
    append_stored(line, plan);
    g_string_append_printf(
        line, "%s of %s", tlu_count_of(total->points, "point").text,
        tlu_count_of(plan->sites->len, plan->is_of_checks ? "check" : "site").text);
    if (!plan->is_of_checks)
        g_string_append_printf(line, " on %s domains", tlu_plan_basis(plan));
    if (total->evaluated && total->evaluated < total->points)
        g_string_append_printf(line, " (%s settled by intervals, %s evaluated)",
                               tlu_amount((double)(total->points - total->evaluated)).text,
                               tlu_amount((double)total->evaluated).text);
    append_error(line, plan, results);
    tlu_append_outside(line, plan, results);
    return g_string_free(g_string_append_c(line, '.'), false);
}

static void add_ties(GPtrArray *lines, const TluPlan *plan) {
    const TluSite *most = NULL;
    uint64_t notable = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        notable += site->ties >= NOTABLE_TIES;
        most = !most || site->ties > most->ties ? site : most;
    }
    if (notable)
        g_ptr_array_add(
            lines,
            g_strdup_printf("A runtime that sums in floats may break ties the other way in %s, "
                            "most in '%s': at %.3g%% of its inputs.",
                            tlu_count_of(notable, "site").text, most->name, 100 * most->ties));
}

static char *describe_gaps(const TluPlan *plan, const TluTally *total) {
    GString *line = g_string_new("Not established: ");
    if (tlu_unchecked_outsides(plan))
        g_string_append_printf(line, "inputs outside the assumed ranges of %s; ",
                               tlu_count_of(tlu_unchecked_outsides(plan), "site").text);
    if (total->faults[TLU_UNDEFINED])
        g_string_append_printf(line, "%s; ",
                               tlu_count_of(total->faults[TLU_UNDEFINED], "undefined point").text);
    if (total->faults[TLU_OVERFLOW])
        g_string_append_printf(line, "%s; ",
                               tlu_count_of(total->faults[TLU_OVERFLOW], "overflowing point").text);
    if (plan->skipped->len)
        g_string_append_printf(line, "%s; ", tlu_count_of(plan->skipped->len, "skipped node").text);
    g_string_append(line, plan->is_of_checks ? "any other input."
                          : total->max_error
                              ? "how errors add up from site to site."
                              : "that a runtime agrees to the last step. Exact means equal to each "
                                "site's function as the manual defines it, and a runtime's float "
                                "sums and elementary functions can differ.");
    return g_string_free(line, false);
}

GPtrArray *tlu_findings(const TluPlan *plan, const TluResults *results) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    TluTally total = tlu_results_total(results);
    g_ptr_array_add(lines, describe_scope(plan, results, &total));
    for (guint i = 0; i < plan->premises->len; i++)
        g_ptr_array_add(lines, g_strdup_printf("Assumed: %s",
                                               g_array_index(plan->premises, TluRemark, i).reason));
    add_ties(lines, plan);
    g_ptr_array_add(lines, describe_gaps(plan, &total));
    tlu_tally_clear(&total);
    return lines;
}

static void append_accuracy(GString *line, const TluPlan *plan, const TluResults *results) {
    TluTally total = tlu_results_total(results);
    if (total.max_error)
        g_string_append_printf(line, ", largest error %s",
                               tlu_count_of(total.max_error, "step").text);
    else
        g_string_append(line, !tlu_results_are_exact(results) ? ", not exact"
                              : plan->settings.fixed.is_on    ? ", exact in fixed point"
                                                              : ", exact");
    if (total.faults[TLU_UNDEFINED])
        g_string_append_printf(line, ", with %s",
                               tlu_count_of(total.faults[TLU_UNDEFINED], "undefined point").text);
    if (plan->premises->len)
        g_string_append(line, ", under assumptions");
    if (!plan->is_of_checks && (total.max_error || plan->settings.fixed.is_on))
        g_string_append(line, ". This is not the original model: `python -m tluforge evaluate` "
                              "measures the difference");
    tlu_tally_clear(&total);
}

char *tlu_closing_words(const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    GString *line = g_string_new(NULL);
    if (failures->len)
        g_string_append_printf(line, "%s; ", tlu_count_of(failures->len, "failure").text);
    if (plan->is_of_checks)
        g_string_append(line, tlu_count_of(plan->sites->len, "check").text);
    else if (!plan->sites->len && !plan->skipped->len)
        g_string_append(line, "the model needs no site");
    else
        g_string_append_printf(line, "%s of %s", tlu_count(plan->coverage.verified).text,
                               tlu_count_of(plan->coverage.total, "layer").text);
    append_accuracy(line, plan, results);
    return g_string_free(g_string_append_c(line, '.'), false);
}

guint tlu_print_failures(FILE *stream, const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    for (guint i = 0; i < failures->len; i++)
        tlu_print(stream, "failed: %s", (char *)failures->pdata[i]);
    return failures->len;
}

void tlu_print_verdict(FILE *stream, const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) findings = tlu_findings(plan, results);
    for (guint i = 0; i < findings->len; i++)
        tlu_print(stream, "%s", (char *)findings->pdata[i]);
    bool fails = tlu_print_failures(stream, plan, results) > 0;
    g_autofree char *words = tlu_closing_words(plan, results);
    tlu_print(stream, "%s: %s", fails ? "FAIL" : "PASS", words);
}
