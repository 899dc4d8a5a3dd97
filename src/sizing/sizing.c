#include "src/sizing/sizing.h"

#include "src/sizing/forms.h"
#include "src/sizing/search.h"
#include "src/sizing/window.h"
#include "src/tables/circuit.h"
#include "src/tables/declare.h"

struct TluSizer {
    const TluSettings *settings;
    TluTuner *tuner;
    GHashTable *earlier; // NULL if there is no such plan
    TluWorkers *workers;
};

TluSizer *tlu_sizer_new(TluArena *arena, const TluSettings *settings, TluAutoBits bits) {
    TluSizer sizer = {settings, tlu_tuner_new(arena, settings->tunings, settings->tuning_count),
                      .workers = bits.workers};
    if (bits.earlier)
        sizer.earlier = tlu_arena_adopt(arena, tlu_plan_names(bits.earlier),
                                        (GDestroyNotify)g_hash_table_unref);
    return tlu_arena_copy(arena, &sizer, 1, sizeof sizer);
}

static bool check_reach(const TluSizer *sizer, const TluSite *site, int most, GError **error) {
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++)
        if (it->proved_width > most)
            return tlu_unsupported(
                error, "'%s' needs %d bits, and a %s takes at most %d; narrow it with --ranges%s",
                it->tensor, it->proved_width, site->rebases ? "rebase" : "clamp", most,
                sizer->settings->fixed.is_on ? ", or use a lower scale" : "");
    return true;
}

static bool check_unrounded(const TluSizer *sizer, const TluSite *site, GError **error) {
    const TluSiteInput *input = site->inputs;
    if (site->options.keep_bits || !input->rule.shift)
        return true;
    return tlu_unsupported(
        error, "'%s' needs %d bits, and a table has at most %d; narrow it with --ranges, %s",
        input->tensor, input->proved_width, site->options.max_index_bits,
        tlu_is_ezkl(sizer->settings) ? "or use a lower scale"
                                     : "round it with --keep-bits, or use a lower --scale");
}

static const TluSite *earlier_lookup(const TluSizer *sizer, const TluSite *site) {
    const TluSite *earlier =
        sizer->earlier ? g_hash_table_lookup(sizer->earlier, site->name) : NULL;
    return earlier && tlu_site_is_lookup(earlier) ? earlier : NULL;
}

static bool find_bound(const TluSizer *sizer, TluSite *site, int64_t *max_error, GError **error) {
    const TluPolicy *policy = &sizer->settings->policy;
    if (policy->tolerance == TLU_SHARE_OF_SPAN && !tlu_site_declare_function(site, error))
        return false;
    *max_error = tlu_site_max_error(site, policy);
    return *max_error >= 0 || !site->options.is_auto ||
           tlu_bad_input(error,
                         "keep-bits is auto for the site '%s', which has no bound to "
                         "meet; give --max-error, or max-error in the file of sites",
                         site->name);
}

static int most_bits(const TluSite *site) {
    return MIN(tlu_index_most_bits(&site->options, site->program.inputs), TLU_MAX_KEEP_BITS);
}

// The last width needs no trial, since it is kept whether or not it meets the bound.
static bool choose_bits(const TluSizer *sizer, TluSite *site, int64_t max_error, GError **error) {
    const TluSite *earlier = earlier_lookup(sizer, site);
    bool is_met = false;
    if (earlier)
        site->options.keep_bits = earlier->options.keep_bits;
    if (earlier || !sizer->workers)
        return true;
    if (!tlu_site_search_bits(site, (TluRange){1, most_bits(site) - 1}, max_error, sizer->workers,
                              &is_met, error))
        return false;
    site->options.keep_bits = is_met ? site->options.keep_bits : most_bits(site);
    return true;
}

// Concrete's complexity for a copy of the site at its fewest bits. It is infinite if no width that
// Concrete can run meets the bound.
static bool find_complexity(const TluSizer *sizer, TluSite site, int64_t max_error,
                            double *complexity, GError **error) {
    g_autofree TluCell *cells = site.cells = g_memdup2(site.cells, site.cell_count * sizeof *cells);
    TluRange widths = {1, MIN(most_bits(&site), TLU_CONCRETE_ROUNDED_TABLE_BITS)};
    bool is_met = false;
    if (!site.options.is_auto)
        widths = (TluRange){site.options.keep_bits, site.options.keep_bits};
    if (site.options.clamps)
        tlu_site_find_windows(&site);
    if (!tlu_site_search_bits(&site, widths, max_error, sizer->workers, &is_met, error))
        return false;
    *complexity =
        is_met && tlu_circuit_check(&site, true, NULL) ? tlu_site_cost(&site).complexity : INFINITY;
    return true;
}

// Where neither way will do, a clamp comes nearer.
static bool choose_clamp(const TluSizer *sizer, TluSite *site, int64_t max_error, GError **error) {
    const TluSite *earlier = earlier_lookup(sizer, site);
    double complexities[2] = {INFINITY, INFINITY};
    bool can_try =
        !earlier && sizer->workers && check_reach(sizer, site, TLU_MAX_CLAMPED_BITS, NULL);
    for (int clamps = 0; can_try && clamps < 2; clamps++) {
        site->options.clamps = clamps;
        if (!find_complexity(sizer, *site, max_error, &complexities[clamps], error))
            return false;
    }
    site->options.clamps = earlier ? earlier->options.clamps
                                   : isinf(complexities[0]) || complexities[1] < complexities[0];
    return true;
}

bool tlu_sizer_fit(TluSizer *sizer, TluSite *site, GError **error) {
    TluIndexOptions options = sizer->settings->index;
    if (!site->is_inner)
        tlu_tuner_apply(sizer->tuner, site->name, &options, &site->max_error);
    if (site->rebases)
        return check_reach(sizer, site, TLU_MAX_REBASE_BITS, error);
    site->options = options;
    if (options.is_exact && !tlu_site_choose_form(site, sizer->settings->fixed.is_on, error))
        return false;
    if (tlu_site_has_forms(site))
        return true;
    int64_t max_error = -1;
    if (((options.is_auto || options.chooses_clamp) &&
         !find_bound(sizer, site, &max_error, error)) ||
        (options.chooses_clamp && !choose_clamp(sizer, site, max_error, error)) ||
        (site->options.clamps && !check_reach(sizer, site, TLU_MAX_CLAMPED_BITS, error)))
        return false;
    if (site->options.clamps)
        tlu_site_find_windows(site);
    if (options.is_auto && !choose_bits(sizer, site, max_error, error))
        return false;
    tlu_site_set_rules(site);
    return check_unrounded(sizer, site, error);
}

bool tlu_sizer_check(const TluSizer *sizer, const TluPlan *plan, GError **error) {
    const TluTuning *unused = tlu_tuner_unused(sizer->tuner);
    if (!unused)
        return true;
    if (!plan->sites->len)
        return tlu_bad_input(error, "--sites has '%s', but the model has no site", unused->pattern);
    if (g_str_equal(tlu_plan_nearest(plan, unused->pattern), unused->pattern))
        return tlu_bad_input(
            error, "--sites has '%s', which lies inside a subnet and must stay exact; leave it out",
            unused->pattern);
    return tlu_bad_input(error,
                         "--sites has '%s', which is no site's name; the nearest is '%s', "
                         "and `tluforge plan` lists them all",
                         unused->pattern, tlu_plan_nearest(plan, unused->pattern));
}
