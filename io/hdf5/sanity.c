#include "io/hdf5/sanity.h"

#include "io/settings.h"

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

static bool is_range(int64_t lo, int64_t hi) {
    return lo <= hi && tlu_is_defined((double)lo) && tlu_is_defined((double)hi);
}

bool tlu_settings_are_sane(const TluSettings *settings) {
    return tlu_settings_are_in_range(settings) &&
           (settings->fixed.is_on ? settings->fixed.multiplier : settings->index.keep_bits) > 0 &&
           (settings->fixed.is_on || !tlu_is_ezkl(settings)) &&
           is_range(settings->ezkl.lookup_range.lo, settings->ezkl.lookup_range.hi) &&
           (!tlu_has_ezkl_file(settings) || (settings->ezkl.base > 1 && settings->ezkl.legs > 0));
}

static bool holds(TluRange outer, TluRange inner) {
    return outer.lo <= inner.lo && inner.lo <= inner.hi && inner.hi <= outer.hi;
}

// The largest magnitude that an input may have.
static int64_t reach_of(const TluSite *site, uint32_t k) {
    TluIndexing indexing = tlu_site_indexing(site);
    if (k >= indexing.count)
        return 0;
    return tlu_site_has_forms(site)   ? (int64_t)TLU_MAX_INTEGER
           : site->rebases            ? INT64_C(1) << TLU_MAX_REBASE_BITS
           : indexing.rules[k].clamps ? INT64_C(1) << TLU_MAX_CLAMPED_BITS
                                      : tlu_indexing_reach(&indexing);
}

static bool check_input(const TluSite *site, const TluCell *cell, uint32_t k, GError **error) {
    TluRange domain = tlu_cell_domain(cell, k);
    TluIndexRule rule = site->inputs[k].rule;
    int64_t reach = reach_of(site, k),
            most = k < site->program.inputs ? (int64_t)TLU_MAX_INTEGER : 0;
    if (!is_range(domain.lo, domain.hi) || !holds((TluRange){-reach, reach}, domain))
        return tlu_bad_input(error, "its domain is empty, or wider than its index rule allows");
    if (tlu_site_has_forms(site) &&
        (!holds(cell->windows[k], domain) || !holds((TluRange){-reach, reach}, cell->windows[k])))
        return tlu_bad_input(error, "its window does not hold its domain");
    if (rule.clamps &&
        (!holds((TluRange){-reach, reach}, cell->windows[k]) || cell->shifts[k] > rule.shift ||
         tlu_index_of(tlu_cell_rule(cell, k, rule), cell->windows[k].hi) >> rule.bits))
        return tlu_bad_input(
            error, "its window is empty or too wide for its shift, or that is above its site's");
    return !site->has_outside ||
           (holds(cell->proved[k], domain) && holds((TluRange){-most, most}, cell->proved[k])) ||
           tlu_bad_input(error, "its proved domain does not hold the one that it assumes");
}

static bool check_cell(const TluPlan *plan, const TluSite *site, const TluCell *cell,
                       GError **error) {
    TluIndexing indexing = tlu_site_indexing(site);
    for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
        if (!check_input(site, cell, k, error))
            return false;
    if (!is_range(cell->output.lo, cell->output.hi))
        return tlu_bad_input(error, "its output interval is empty or beyond 2^53");
    if (site->rebases)
        return (!cell->table && tlu_rebase_is_sound(&site->rebases[cell - site->cells])) ||
               tlu_bad_input(error, "the numbers of its rebase are out of range");
    const TluStored *table =
        cell->table < plan->tables->len ? tlu_plan_table(plan, cell->table) : NULL;
    if (tlu_site_has_forms(site))
        return (table && tlu_site_takes_form(site, table->form)) ||
               tlu_bad_input(error, "it has no form of its site's kind");
    return (table && !table->form && table->entries == tlu_indexing_entries(&indexing)) ||
           tlu_bad_input(error, "it has no table of the size that its index rule needs");
}

static bool has_no_index(const TluSite *site) {
    for (const TluSiteInput *it = site->inputs; it < site->inputs + TLU_MAX_INPUTS; it++)
        if (it->rule.bits || it->rule.shift || it->rule.clamps)
            return false;
    return true;
}

static bool has_sound_rules(const TluSite *site) {
    int index_bits = 0;
    if (tlu_site_has_forms(site))
        return site->options.is_exact && site->form >= TLU_THRESHOLDS && has_no_index(site) &&
               site->program.inputs == (site->form == TLU_THRESHOLDS ? 1 : 2);
    if (site->form != TLU_TABLE)
        return false;
    if (!tlu_site_is_lookup(site))
        return site->rebases && site->program.inputs == 1 && has_no_index(site);
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        index_bits += rule.bits;
        if (rule.bits < 1 || rule.bits + rule.shift > 56 || rule.clamps != site->options.clamps ||
            (rule.clamps && rule.is_signed))
            return false;
    }
    return index_bits > 0 && index_bits <= TLU_MAX_INDEX_BITS &&
           is_within(site->options.keep_bits, site->options.is_auto, TLU_MAX_KEEP_BITS);
}

static bool is_well_formed(const TluSite *site) {
    for (uint32_t k = 0; k < site->program.inputs; k++)
        if (!is_within(site->inputs[k].shape.rank, TLU_UNKNOWN, TLU_MAX_RANK))
            return false;
    return (!site->has_outside || tlu_site_is_assumed(site)) && site->slack >= 0 &&
           site->drift <= (uint64_t)TLU_MAX_INTEGER && site->program.code &&
           (!site->ideal.length || (site->ideal.code && site->ideal.inputs == 1)) && site->steps &&
           site->cells && site->params && site->cell_count > 0 && has_sound_rules(site) &&
           site->cell_shape.rank >= 0 && site->cell_shape.rank <= TLU_MAX_RANK &&
           tlu_shape_count(&site->cell_shape) == site->cell_count;
}

// A site's options follow from the settings. Only the bits and the clamp that were chosen are taken
// from its rows.
static void tune(const TluPlan *plan, TluTuner *tuner, TluSite *site) {
    TluIndexOptions options = plan->settings.index;
    if (!site->is_inner)
        tlu_tuner_apply(tuner, site->name, &options, &site->max_error);
    options.keep_bits = options.is_auto ? site->options.keep_bits : options.keep_bits;
    options.clamps |= options.chooses_clamp && site->inputs->rule.clamps;
    site->options = tlu_site_is_stored(site) ? options : (TluIndexOptions){0};
}

bool tlu_site_admit(const TluPlan *plan, TluTuner *tuner, TluSite *site, GError **error) {
    tune(plan, tuner, site);
    if (!is_well_formed(site))
        return tlu_bad_input(error, "site '%s' is malformed", site->name);
    if (!tlu_program_check(&site->program, error) ||
        (site->ideal.length && !tlu_program_check(&site->ideal, error)))
        return tlu_blame(error, "site '%s': ", site->name);
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (!check_cell(plan, site, &site->cells[i], error))
            return tlu_site_blame(site, i, error);
    tlu_site_sum_up(site);
    tlu_site_set_limit(site, plan);
    return true;
}
