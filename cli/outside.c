#include "cli/outside.h"

#include "cli/text.h"

static void append_fate(GString *line, const TluSite *site, const TluTally *tally) {
    uint64_t beyond = tlu_site_beyond(site), proved = tlu_site_proved_points(site);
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
    if (!site->inputs->rule.clamps)
        g_string_append(line, !site->has_outside ? "; it may overflow, and is not checked"
                              : beyond < tlu_site_outside(site)
                                  ? "; what does not overflow is not checked"
                                  : "");
}

void tlu_print_outside(FILE *stream, const TluPlan *plan, const TluResults *results) {
    if (tlu_plan_assumed(plan))
        fputs("\nOutside the assumed ranges:\n", stream);
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        uint64_t outside = tlu_site_outside(site);
        if (!tlu_site_is_assumed(site))
            continue;
        g_autoptr(GString) line = g_string_new("an amount that is not known");
        if (site->has_outside)
            g_string_printf(line, "%s of the proved domain",
                            tlu_share(outside, tlu_site_proved_points(site)).text);
        append_fate(line, site, results ? tlu_results_outside(results, i) : NULL);
        tlu_print(stream, "  %s: %s", site->name, line->str);
    }
    for (guint i = 0; i < plan->identities->len; i++) {
        const TluRemark *it = &g_array_index(plan->identities, TluRemark, i);
        tlu_print(stream, "  %s: %s", it->node, it->reason);
    }
}

// Over the sites whose proved domains are known.
typedef struct {
    uint32_t sites;
    uint64_t proved, outside, beyond, clamped, max_error;
    const TluSite *worst; // of those that clamp
} Totals;

static Totals add_up(const TluPlan *plan, const TluResults *results) {
    Totals all = {0};
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const TluTally *tally = tlu_results_outside(results, i);
        if (!site->has_outside)
            continue;
        all.sites++;
        all.proved += tlu_site_proved_points(site);
        all.outside += tlu_site_outside(site);
        all.beyond += tlu_site_beyond(site);
        all.clamped += tally->points;
        if (tally->points && (!all.worst || tally->max_error > all.max_error)) {
            all.worst = site;
            all.max_error = tally->max_error;
        }
    }
    return all;
}

void tlu_append_outside(GString *line, const TluPlan *plan, const TluResults *results) {
    Totals all = add_up(plan, results);
    if (all.sites)
        g_string_append_printf(
            line, ". Of the proved domains of %s, %s lies outside the assumed ranges",
            tlu_count_of(all.sites, "site").text, tlu_share(all.outside, all.proved).text);
    if (all.worst)
        g_string_append_printf(line, "; %s is clamped, and there the largest error is %s, in '%s'",
                               tlu_share(all.clamped, all.proved).text,
                               tlu_count_of(all.max_error, "step").text, all.worst->name);
    if (all.beyond)
        g_string_append_printf(line, "; %s leaves the table or the limit, and overflows",
                               tlu_share(all.beyond, all.proved).text);
    uint32_t unknown = tlu_plan_assumed(plan) - plan->identities->len - all.sites;
    if (unknown)
        g_string_append_printf(line, ". No proved domain is known for %s",
                               tlu_count_of(unknown, "site").text);
}
