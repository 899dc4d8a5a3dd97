#include "src/sizing/sizing.h"

#include "src/sizing/forms.h"
#include "src/sizing/search.h"
#include "src/sizing/window.h"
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

static bool choose_bits(const TluSizer *sizer, TluSite *site, GError **error) {
    const TluSite *earlier =
        sizer->earlier ? g_hash_table_lookup(sizer->earlier, site->name) : NULL;
    const TluPolicy *policy = &sizer->settings->policy;
    if (policy->tolerance == TLU_SHARE_OF_SPAN && !tlu_site_declare_function(site, error))
        return false;
    int64_t max_error = tlu_site_max_error(site, policy);
    if (max_error < 0)
        return tlu_bad_input(error,
                             "keep-bits is auto for the site '%s', which has no bound to "
                             "meet; give --max-error, or max-error in the file of sites",
                             site->name);
    if (earlier && tlu_site_is_lookup(earlier))
        site->options.keep_bits = earlier->options.keep_bits;
    else if (sizer->workers)
        return tlu_site_search_bits(site, max_error, sizer->workers, error);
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
    if (options.clamps && !check_reach(sizer, site, TLU_MAX_CLAMPED_BITS, error))
        return false;
    if (options.clamps)
        tlu_site_find_windows(site);
    if (options.is_auto && !choose_bits(sizer, site, error))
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
