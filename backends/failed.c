#include "backends/failed.h"

#include "verify/verdict.h"

bool tlu_export_check_verdict(const TluPlan *plan, const TluResults *results, GError **error) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    return !failures->len ||
           tlu_bad_input(
               error,
               "the artifact's verdict is fail: %s. To export it anyway, give --allow-failed",
               (char *)failures->pdata[0]);
}

// No export changes the width that --limit-bits allows.
static bool is_mended(const TluSite *site, int limit_bits) {
    TluRange limit = tlu_range_of_bits(limit_bits ? limit_bits : 64);
    bool fits = tlu_site_is_lookup(site);
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++)
        fits &= it->domain.lo >= limit.lo && it->domain.hi <= limit.hi;
    return fits;
}

bool tlu_export_check_mended(const TluPlan *plan, const TluResults *results, GArray *left,
                             GError **error) {
    g_autoptr(GArray) tallies = g_array_new(false, false, sizeof(TluTally));
    g_array_append_vals(tallies, results->tallies->data, results->tallies->len);
    TluPlan mended = *plan;
    TluResults remaining = *results;
    mended.risks = left;
    remaining.tallies = tallies;
    for (guint i = 0; i < plan->sites->len; i++)
        if (is_mended(tlu_plan_site(plan, i), plan->settings.limit_bits))
            tlu_results_tally(&remaining, i)->faults[TLU_OVERFLOW] = 0;
    return tlu_export_check_verdict(&mended, &remaining, error);
}
