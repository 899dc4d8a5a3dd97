#include "driver/findings.h"

#include "driver/words.h"
#include "verify/verdict.h"

#define NOTABLE_TIES 0.001
#define add_line(lines, ...) g_ptr_array_add(lines, g_strdup_printf(__VA_ARGS__))

// Appends "2 tables" and the separator, unless the count is 0.
static void append_count(GString *line, uint64_t count, const char *noun, const char *separator) {
    if (count)
        g_string_append_printf(line, "%s%s", tlu_count_of(count, noun).text, separator);
}

static void add_scope(GPtrArray *lines, const TluPlan *plan, const TluTally *total) {
    GString *line = g_string_new("Checked ");
    uint64_t forms = 0;
    for (guint i = 0; i < plan->tables->len; i++)
        forms += tlu_plan_table(plan, i)->form != TLU_TABLE;
    append_count(line, plan->tables->len - forms, "table", ", ");
    append_count(line, forms, "form", ", ");
    g_string_append_printf(
        line, "%s%s of %s", plan->tables->len ? "and " : "",
        tlu_count_of(total->points, "point").text,
        tlu_count_of(plan->sites->len, plan->is_of_checks ? "check" : "site").text);
    if (!plan->is_of_checks)
        g_string_append_printf(line, " on %s domains", tlu_plan_basis(plan));
    if (total->evaluated && total->evaluated < total->points)
        g_string_append_printf(line, " (%s settled by intervals, %s evaluated)",
                               tlu_amount((double)(total->points - total->evaluated)).text,
                               tlu_amount((double)total->evaluated).text);
    g_ptr_array_add(lines, g_string_free(g_string_append_c(line, '.'), false));
}

static void add_error(GPtrArray *lines, const TluPlan *plan, const TluResults *results,
                      uint64_t largest) {
    guint worst = 0;
    while (tlu_site_error(tlu_plan_site(plan, worst), tlu_results_tally(results, worst)) < largest)
        worst++;
    add_line(lines, "The largest error is %s, in '%s', whose output spans %s.",
             tlu_count_of(largest, "step").text, tlu_plan_site(plan, worst)->name,
             tlu_span(tlu_site_output(tlu_plan_site(plan, worst))).text);
}

static void add_subnets(GPtrArray *lines, const TluPlan *plan) {
    uint64_t subnets = 0, most = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        subnets += tlu_plan_site(plan, i)->drift > 0;
        most = MAX(most, tlu_plan_site(plan, i)->drift);
    }
    if (subnets)
        add_line(
            lines,
            "Integer arithmetic stands in for floats before %s, and is proved to be within %s of them.",
            tlu_count_of(subnets, "quantizer").text, tlu_count_of(most, "step").text);
}

static void add_distance(GPtrArray *lines, const TluPlan *plan, const TluResults *results,
                         uint64_t largest) {
    uint64_t rescales = 0, distant = 0;
    const char *worst = NULL;
    for (guint i = 0; i < plan->sites->len; i++) {
        uint64_t distance = tlu_results_tally(results, i)->distance.max;
        rescales += tlu_plan_site(plan, i)->ideal.length > 0;
        distant += distance > 0;
        worst = !worst && distance == largest ? tlu_plan_site(plan, i)->name : worst;
    }
    if (distant)
        add_line(
            lines,
            "The real-valued function, rounded once, differs from %s of the model's %s, by up to %s, as in '%s'.",
            tlu_count(distant).text, tlu_count_of(rescales, "rescale").text,
            tlu_count_of(largest, "step").text, worst);
    else if (rescales)
        add_line(lines, "Every rescale equals the real-valued function, rounded once.");
}

// Sums up what lies outside the assumed ranges, over the sites whose proved domains are known.
static void add_outside(GPtrArray *lines, const TluPlan *plan, const TluResults *results) {
    uint64_t sites = 0, proved = 0, outside = 0, beyond = 0, clamped = 0, max_error = 0;
    const TluSite *worst = NULL; // among those that clamp
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const TluTally *tally = tlu_results_outside(results, i);
        if (!site->has_outside)
            continue;
        sites++;
        proved += tlu_site_proved_points(site);
        outside += tlu_site_outside(site);
        beyond += tlu_site_beyond(site);
        clamped += tally->points;
        worst = tally->points && (!worst || tally->max_error > max_error) ? site : worst;
        max_error = MAX(max_error, tally->max_error);
    }
    if (sites)
        add_line(lines, "Of the proved domains of %s, %s lies outside the assumed ranges.",
                 tlu_count_of(sites, "site").text, tlu_share(outside, proved).text);
    if (worst)
        add_line(
            lines, "Of those domains, %s is clamped, and there the largest error is %s, in '%s'.",
            tlu_share(clamped, proved).text, tlu_count_of(max_error, "step").text, worst->name);
    if (beyond)
        add_line(lines, "Of those domains, %s leaves the table or the limit, and overflows.",
                 tlu_share(beyond, proved).text);
    uint64_t unknown = tlu_plan_assumed(plan) - plan->identities->len - sites;
    if (unknown)
        add_line(lines, "For %s, all that the given ranges allow is covered, and no more.",
                 tlu_count_of(unknown, "site").text);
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
        add_line(
            lines,
            "A runtime that sums in floats may break ties the other way in %s, most in '%s': at %.3g%% of its inputs.",
            tlu_count_of(notable, "site").text, most->name, 100 * most->ties);
}

static const char *standing_gap(const TluPlan *plan, const TluTally *total) {
    if (plan->is_of_checks)
        return "any other input";
    if (total->max_error)
        return "how errors add up from site to site";
    if (tlu_plan_has_ideals(plan))
        return "that other kernels agree to the last step";
    return "that a runtime agrees to the last step. Its float sums and elementary functions can differ";
}

static void add_gaps(GPtrArray *lines, const TluPlan *plan, const TluTally *total) {
    g_autoptr(GString) gaps =
        g_string_new(tlu_unchecked_outsides(plan) ? "inputs outside the assumed ranges of " : "");
    append_count(gaps, tlu_unchecked_outsides(plan), "site", "; ");
    append_count(gaps, total->faults[TLU_UNDEFINED], "undefined point", "; ");
    append_count(gaps, total->faults[TLU_OVERFLOW], "overflowing point", "; ");
    append_count(gaps, plan->skipped->len, "skipped node", "; ");
    add_line(lines, "Not established: %s%s.", gaps->str, standing_gap(plan, total));
    if (!plan->is_of_checks && !total->max_error)
        add_line(lines,
                 "Exact means equal to each site's function as docs/specification.md defines it.");
}

GPtrArray *tlu_findings(const TluPlan *plan, const TluResults *results) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_auto(TluTally) total = tlu_results_total(plan, results);
    if (plan->sites->len)
        add_scope(lines, plan, &total);
    else
        add_line(lines, "The model needs no site, so there was no table to check.");
    if (total.max_error)
        add_error(lines, plan, results, total.max_error);
    add_subnets(lines, plan);
    add_distance(lines, plan, results, total.distance.max);
    add_outside(lines, plan, results);
    for (guint i = 0; i < plan->premises->len; i++)
        add_line(lines, "Assumed: %s", g_array_index(plan->premises, TluRemark, i).reason);
    add_ties(lines, plan);
    add_gaps(lines, plan, &total);
    return lines;
}

static void append_accuracy(GString *line, const TluPlan *plan, const TluResults *results,
                            bool model_fails) {
    g_auto(TluTally) total = tlu_results_total(plan, results);
    if (total.max_error)
        g_string_append_printf(line, ", largest error %s",
                               tlu_count_of(total.max_error, "step").text);
    else if (!tlu_results_are_exact(plan, results))
        g_string_append(line, ", not exact");
    else
        g_string_append_printf(line, ", %sexact%s", model_fails ? "whose sites are " : "",
                               plan->settings.fixed.is_on ? " in fixed point" : "");
    if (total.faults[TLU_UNDEFINED])
        g_string_append_printf(line, ", with %s",
                               tlu_count_of(total.faults[TLU_UNDEFINED], "undefined point").text);
    if (plan->premises->len)
        g_string_append(line, ", under assumptions");
    if (!plan->is_of_checks && (total.max_error || plan->settings.fixed.is_on))
        g_string_append(line, ". This is not the original model: `python -m tluforge evaluate` "
                              "measures the difference");
}

char *tlu_closing_words(const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    GString *line = g_string_new(NULL);
    append_count(line, failures->len, "failure", "; ");
    if (plan->is_of_checks)
        g_string_append(line, tlu_count_of(plan->sites->len, "check").text);
    else if (!plan->sites->len && !plan->skipped->len)
        g_string_append(line, "the model needs no site");
    else
        g_string_append_printf(line, "%s%s of %s", failures->len ? "checked " : "",
                               tlu_count(plan->coverage.verified).text,
                               tlu_count_of(plan->coverage.total, "layer").text);
    append_accuracy(line, plan, results, failures->len && !plan->is_of_checks);
    return g_string_free(g_string_append_c(line, '.'), false);
}
