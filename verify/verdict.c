#include "verify/verdict.h"

#include <inttypes.h>

#include "src/sizing/window.h"

enum { MAX_DAMAGE_NAMED = 10 };

#define SAY(list, ...) g_ptr_array_add(list, g_strdup_printf(__VA_ARGS__))

static const char *plural(uint64_t count, const char *one, const char *many) {
    return count == 1 ? one : many;
}

char *tlu_point_text(const TluSite *site, const TluPoint *point) {
    if (site->program.inputs == 1)
        return g_strdup_printf("cell %u, input %" PRId64, point->cell, point->input[0]);
    return g_strdup_printf("cell %u, inputs %" PRId64 " and %" PRId64, point->cell, point->input[0],
                           point->input[1]);
}

static void explain_damage(const TluPlan *plan, const GArray *damage, GPtrArray *reasons) {
    for (guint i = 0; i < MIN(damage->len, MAX_DAMAGE_NAMED); i++) {
        const TluDamage *it = &g_array_index(damage, TluDamage, i);
        SAY(reasons,
            "site '%s', cell %u: entry %u of its table is %" PRId64 " and should be %" PRId64
            " (%u wrong %s in table %u)",
            tlu_plan_site(plan, it->place.site)->name, it->place.cell, it->first.entry,
            it->first.got, it->first.expected, it->count, plural(it->count, "entry", "entries"),
            it->table);
    }
    if (damage->len > MAX_DAMAGE_NAMED)
        SAY(reasons, "%u more tables have wrong entries", damage->len - MAX_DAMAGE_NAMED);
}

static char *overflow_text(const TluSite *site, const TluPoint *first) {
    for (uint32_t k = 0; site->limit && k < site->program.inputs; k++)
        if (!tlu_range_has(*site->limit, first->input[k]))
            return g_strdup_printf("the input leaves its limit of %" PRId64 "..%" PRId64,
                                   site->limit->lo, site->limit->hi);
    return g_strdup(tlu_site_is_lookup(site)
                        ? "the index leaves the table"
                        : "the input leaves the table, or a slope overflows int16");
}

static const char *bound_name(const TluSite *site, const TluPolicy *policy) {
    return site->max_error                          ? "its max-error"
           : policy->max_error >= 0                 ? "--max-error"
           : policy->tolerance == TLU_STEP_IF_EXACT ? "the default bound of"
                                                    : "the tolerance of";
}

static const char *remedy(const TluPlan *plan, const TluSite *site) {
    if (tlu_site_given_error(site, &plan->settings.policy) >= 0)
        return "";
    return site->options.is_exact
               ? "; where no form is exact, narrow the site with --ranges, or give --max-error"
           : site->rebases || plan->is_of_checks
               ? "; accept it with --max-error"
               : "; keep more bits with --keep-bits auto, or accept it with --max-error";
}

static void explain_site(const TluPlan *plan, const TluSite *site, const TluTally *tally,
                         GPtrArray *reasons) {
    const TluPolicy *policy = &plan->settings.policy;
    g_autofree char *overflow = overflow_text(site, &tally->first[TLU_OVERFLOW]);
    int64_t most = tlu_site_max_error(site, policy);
    const char *const FAULTS[][2] = {
        [TLU_OVERFLOW] = {overflow, ""},
        [TLU_UNDEFINED] = {"the function is undefined", "; --allow-undefined accepts that"},
        [TLU_ESCAPE] = {"the output leaves its declared interval", ""},
    };
    if (tally->points != tlu_site_points(site))
        SAY(reasons, "site '%s': %" PRIu64 " points were checked, but it has %" PRIu64, site->name,
            tally->points, tlu_site_points(site));
    for (int fault = 0; fault < TLU_FAULTS; fault++) {
        uint64_t count = tally->faults[fault];
        if (!count || (fault == TLU_UNDEFINED && policy->allows_undefined))
            continue;
        g_autofree char *where = tlu_point_text(site, &tally->first[fault]);
        SAY(reasons, "site '%s': %s at %" PRIu64 " %s, first at %s%s", site->name, FAULTS[fault][0],
            count, plural(count, "point", "points"), where, FAULTS[fault][1]);
    }
    if (most >= 0 && tally->max_error > (uint64_t)most) {
        g_autofree char *where = tlu_point_text(site, &tally->worst);
        SAY(reasons,
            "site '%s': the error is %" PRIu64 ", above %s %" PRId64 ", at %s (expected %" PRId64
            ", got %" PRId64 ")%s",
            site->name, tally->max_error, bound_name(site, policy), most, where,
            tally->worst.expected, tally->worst.got, remedy(plan, site));
    }
}

static void explain_subnet(const TluSite *site, const TluTally *tally, const TluPolicy *policy,
                           GPtrArray *reasons) {
    int64_t most = tlu_site_max_error(site, policy);
    if (site->is_inner && (tally->max_error || tally->faults[TLU_UNDEFINED]))
        SAY(reasons,
            "site '%s': it is not exact, so the subnet that it is part of has no bound on its error; narrow its input with --ranges",
            site->name);
    if (most >= 0 && tally->max_error <= (uint64_t)most &&
        tlu_site_error(site, tally) > (uint64_t)most)
        SAY(reasons,
            "site '%s': the subnet that it ends can be off by %" PRIu64 ", above %s %" PRId64
            "; accept that with --max-error, or quantize each float tensor before it",
            site->name, tlu_site_error(site, tally), bound_name(site, policy), most);
}

// The distance belongs to the model, so no default bound applies to it.
static void explain_distance(const TluSite *site, const TluDistance *distance,
                             const TluPolicy *policy, GPtrArray *reasons) {
    int64_t most = tlu_site_given_error(site, policy);
    if (most < 0 || distance->max <= (uint64_t)most)
        return;
    g_autofree char *where = tlu_point_text(site, &distance->worst);
    SAY(reasons,
        "site '%s': its distance from the real-valued function is %" PRIu64 ", above %s %" PRId64
        ", at %s (that function rounds to %" PRId64 ", and the site gives %" PRId64 ")",
        site->name, distance->max, bound_name(site, policy), most, where, distance->worst.expected,
        distance->worst.got);
}

// A form that claims to be exact fails on any error, even one that the policy would accept.
static void explain_claim(const TluPlan *plan, const TluSite *site, const TluTally *tally,
                          GPtrArray *reasons) {
    if (!tlu_site_has_forms(site) || !tally->max_error || tally->worst.cell >= site->cell_count ||
        !tlu_plan_table(plan, site->cells[tally->worst.cell].table)->is_exact)
        return;
    g_autofree char *where = tlu_point_text(site, &tally->worst);
    SAY(reasons, "site '%s', %s: its exact form gives %" PRId64 " and should give %" PRId64,
        site->name, where, tally->worst.got, tally->worst.expected);
}

// Errors outside the assumed domains fail nothing, but every point there must have been checked.
static void explain_outside(const TluSite *site, const TluTally *tally, GPtrArray *reasons) {
    uint64_t points = tlu_site_checks_outside(site) ? tlu_site_outside(site) : 0;
    if (tally->points != points)
        SAY(reasons,
            "site '%s': %" PRIu64 " points outside its domains were checked, but it has %" PRIu64,
            site->name, tally->points, points);
}

GPtrArray *tlu_failures(const TluPlan *plan, const TluResults *results) {
    const TluPolicy *policy = &plan->settings.policy;
    GPtrArray *reasons = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < plan->risks->len; i++) {
        const TluRemark *risk = &g_array_index(plan->risks, TluRemark, i);
        SAY(reasons, "node '%s': %s", risk->node, risk->reason);
    }
    if (results) {
        explain_damage(plan, results->damage, reasons);
        for (guint i = 0; i < results->discrepancies->len; i++)
            g_ptr_array_add(reasons, g_strdup(results->discrepancies->pdata[i]));
        for (guint i = 0; i < plan->sites->len; i++) {
            explain_claim(plan, tlu_plan_site(plan, i), tlu_results_tally(results, i), reasons);
            explain_site(plan, tlu_plan_site(plan, i), tlu_results_tally(results, i), reasons);
            explain_subnet(tlu_plan_site(plan, i), tlu_results_tally(results, i), policy, reasons);
            explain_distance(tlu_plan_site(plan, i), &tlu_results_tally(results, i)->distance,
                             policy, reasons);
            explain_outside(tlu_plan_site(plan, i), tlu_results_outside(results, i), reasons);
        }
    }
    if (policy->fails_on_skipped && plan->skipped->len)
        SAY(reasons, "%u %s skipped, and so not verified, first '%s'; --allow-skipped accepts that",
            plan->skipped->len, plural(plan->skipped->len, "node was", "nodes were"),
            g_array_index(plan->skipped, TluRemark, 0).node);
    return reasons;
}

const char *tlu_verdict(const TluPlan *plan, const TluResults *results) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    return failures->len ? "fail" : "pass";
}

bool tlu_is_exact(const TluSite *site, const TluTally *tally) {
    return !tlu_site_error(site, tally) && !tally->faults[TLU_OVERFLOW];
}

bool tlu_results_are_exact(const TluPlan *plan, const TluResults *results) {
    for (guint i = 0; i < results->tallies->len; i++)
        if (!tlu_is_exact(tlu_plan_site(plan, i), tlu_results_tally(results, i)))
            return false;
    return !tlu_results_wrong_entries(results);
}

// Under `tflite`, each site's op chose among double rounding, the reduced multiplier and the dense
// kernel's rounding.
static TluScheme scheme_behind(TluScheme setting, const TluRebase *rebase) {
    if (setting != TLU_BY_TFLITE || rebase->scheme == TLU_BY_AWAY)
        return setting;
    return rebase->scheme == TLU_BY_UP ? TLU_BY_REDUCED : TLU_BY_DOUBLE;
}

static void check_rebases(const TluSite *site, TluScheme scheme, TluResults *results) {
    uint64_t before = results->wrong_rules;
    for (uint32_t i = 0; i < site->cell_count; i++) {

        TluRebase derived;
        if (tlu_rebase_derive(tlu_site_scaling(site), tlu_site_params(site, i),
                              scheme_behind(scheme, &site->rebases[i]), &derived) &&
            tlu_rebase_equal(&site->rebases[i], &derived))
            continue;
        if (results->wrong_rules++ == before)
            SAY(results->discrepancies,
                "site '%s', cell %u: its rebase is not the one that its function and the settings give",
                site->name, i);
    }
}

static bool has_same_rules(const TluSite *a, const TluSite *b, uint32_t k) {
    TluIndexRule stored = a->inputs[k].rule, derived = b->inputs[k].rule;
    bool is_same = tlu_index_rule_equal(stored, derived);
    for (uint32_t i = 0; stored.clamps && is_same && i < a->cell_count; i++)
        is_same = tlu_index_rule_equal(tlu_cell_rule(&a->cells[i], k, stored),
                                       tlu_cell_rule(&b->cells[i], k, derived));
    return is_same;
}

static void check_index_rules(const TluSite *site, TluResults *results) {
    TluSite derived = *site;
    g_autofree TluCell *cells = derived.cells =
        g_memdup2(site->cells, site->cell_count * sizeof *cells);
    if (site->options.clamps)
        tlu_site_find_windows(&derived);
    tlu_site_set_rules(&derived);
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        if (has_same_rules(site, &derived, k))
            continue;
        results->wrong_rules++;
        SAY(results->discrepancies,
            "site '%s': the index rule for '%s' is not the one that its domain and the settings give",
            site->name, site->inputs[k].tensor);
    }
}

void tlu_check_rules(const TluPlan *plan, TluResults *results) {
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        if (site->rebases)
            check_rebases(site, plan->settings.scheme, results);
        else if (tlu_site_is_lookup(site))
            check_index_rules(site, results);
    }
}

// Wrong entries also change the results. They are then the cause, so only they are reported.
void tlu_check_record(const TluPlan *plan, const TluResults *recorded, TluResults *results) {
    if (tlu_results_wrong_entries(results))
        return;
    if (!tlu_hash_equal(&recorded->digest, &results->digest))
        SAY(results->discrepancies,
            "it does not have the digest that it records, so it was changed after it was written");
    for (guint i = 0; i < plan->sites->len; i++)
        if (!tlu_tally_equal(tlu_results_tally(recorded, i), tlu_results_tally(results, i)) ||
            !tlu_tally_equal(tlu_results_outside(recorded, i), tlu_results_outside(results, i)))
            SAY(results->discrepancies,
                "site '%s': the results that it records are not those found now",
                tlu_plan_site(plan, i)->name);
}

void tlu_check_model(const TluPlan *plan, const TluPlan *derived, TluResults *results) {
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    TluHash recorded = tlu_plan_model_hash(plan), found = tlu_plan_model_hash(derived);
    if (!tlu_hash_equal(&recorded, &found))
        SAY(results->discrepancies, "it was compiled from another model, whose SHA-256 is %s",
            tlu_hash_text(&recorded).text);
    // Formats 1 and 2 were written by rules that found fewer risks and skipped fewer nodes.
    bool is_old = plan->settings.guesses_dimensions;
    if (is_old ? plan->risks->len > derived->risks->len : plan->risks->len != derived->risks->len)
        SAY(results->discrepancies, "it lists %u risks, but the model has %u", plan->risks->len,
            derived->risks->len);
    if (plan->sites->len != derived->sites->len ||
        (!is_old && plan->skipped->len != derived->skipped->len)) {
        SAY(results->discrepancies,
            "it has %u sites and %u skipped nodes, but the model has %u and %u", plan->sites->len,
            plan->skipped->len, derived->sites->len, derived->skipped->len);
        return;
    }
    for (guint i = 0; i < plan->sites->len; i++) {
        TluHash stored = tlu_site_hash(tlu_plan_site(plan, i), hasher);
        TluHash fresh = tlu_site_hash(tlu_plan_site(derived, i), hasher);
        if (!tlu_hash_equal(&stored, &fresh))
            SAY(results->discrepancies,
                "site '%s': its function or its domains are not the model's",
                tlu_plan_site(plan, i)->name);
    }
}
