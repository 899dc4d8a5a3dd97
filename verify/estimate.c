#include "verify/estimate.h"

#include "src/base/clock.h"
#include "src/base/numbering.h"
#include "src/tables/pack.h"

#define LONGEST_MOMENT 0.5 // seconds, on the slowest kernel

enum {
    FEW_SAMPLES = 4,       // the least for each table
    MANY_SAMPLES = 256,    // shared among a site's tables
    STRATA = 8,            // parts of a domain that are timed apart, since some are flat
    TRIALS_A_MOMENT = 512, // a trial of one stratum takes this fraction of a moment
    MAX_SMALL_SITES = 256, // no more are timed; each then stands for several
};

uint64_t tlu_points_a_moment(const TluSite *site, TluMethod method) {
    uint64_t cost = site->program.length + (tlu_program_has_elementary(&site->program) ? 100 : 0);
    cost += tlu_site_is_stored(site) ? 0 : 200; // a rebase or a given rule is not vectorised
    uint64_t pair = tlu_site_has_forms(site) ? 300 : 100;
    if (method == TLU_REFERENCE)
        return MAX((UINT64_C(1) << 19) / cost, 1);
    return MAX((UINT64_C(1) << 31) / (cost + (site->program.inputs > 1 ? pair : 0)), 1);
}

uint64_t tlu_table_cost(const TluSite *site) {
    enum { STEP_COST = 16 };
    return MAX(tlu_site_has_forms(site) ? STEP_COST * tlu_site_form_steps(site)
                                        : tlu_site_entries(site),
               1);
}

uint32_t tlu_samples_a_table(const TluSite *site) {
    uint32_t many =
        tlu_site_is_lookup(site) ? MIN(MANY_SAMPLES, tlu_site_entries(site) / 8) : MANY_SAMPLES;
    return MAX(many / site->cell_count, FEW_SAMPLES);
}

static double moments_at_most(const TluSite *site, TluMethod method) {
    double entries = (double)site->cell_count * (double)tlu_table_cost(site);
    double outside = tlu_site_checks_outside(site) ? (double)tlu_site_outside(site) : 0;
    return ((double)tlu_site_points(site) + outside + 16 * entries) /
           (double)tlu_points_a_moment(site, method);
}

double tlu_estimate_ceiling(const TluPlan *plan, TluMethod method) {
    double moments = 0;
    for (guint i = 0; i < plan->sites->len; i++)
        moments += moments_at_most(tlu_plan_site(plan, i), method);
    return moments * LONGEST_MOMENT;
}

typedef struct {
    TluMethod method;
    const TluKernel *kernel;
    TluPacker *packer, *unpacker;
    TluHasher *hasher;
    TluNumbering *kinds; // of the sites that were timed
    GArray *timings;
} Tools;

// Checks the slice for as long as `trial` points would take, and returns whether that was all of
// it. `*cost` is that of the whole slice, assuming that the rest is like the start.
static bool try_slice(TluChecker *checker, const TluTable *table, TluSlice slice, uint64_t trial,
                      TluMethod method, TluEstimate *cost) {
    TluSlice front;
    g_auto(TluTally) tally = {0};
    uint64_t points = tlu_slice_points(&slice);
    double started = tlu_time_used();
    if (method != TLU_PROVE)
        slice.hi[1] = MIN(slice.hi[1], slice.lo[1] + (int64_t)trial);
    tlu_slice_split(&slice, method == TLU_PROVE ? UINT64_MAX : trial, &front);
    tlu_checker_allow(checker, trial);
    tlu_checker_compare(checker, table, &front, &tally);
    double scale = (double)points / (double)tally.points;
    *cost = (TluEstimate){0, (double)tally.evaluated * scale, (tlu_time_used() - started) * scale};
    return tally.points == points;
}

// The work of `prove` can all lie in a sliver of a domain, so how a stratum starts says little of
// it. One of the strata that a trial does not finish is cut into strata again, and stands for all.
static TluEstimate time_points(TluChecker *checker, const TluTable *table, TluSlice rest,
                               uint64_t trial, TluMethod method) {
    TluEstimate total = {0};
    for (double weight = 1; weight > 0;) {
        TluSlice open[STRATA + 1];
        uint32_t open_count = 0;
        uint64_t stratum_points = tlu_slice_points(&rest) / STRATA + 1;
        bool goes_deeper = method == TLU_PROVE && rest.hi[0] - rest.lo[0] >= STRATA;
        for (bool has_more = true; has_more;) {
            TluEstimate cost;
            has_more = tlu_slice_split(&rest, stratum_points, &open[open_count]);
            if (!try_slice(checker, table, open[open_count], trial, method, &cost) && goes_deeper &&
                open_count < STRATA) {
                open_count++;
                continue;
            }
            total.seconds += weight * cost.seconds;
            total.evaluations += weight * cost.evaluations;
        }
        rest = open[open_count / 2];
        weight *= open_count;
    }
    return total;
}

// Some costs are per cell and some per point. A cell of the mean size scales up correctly for both.
static uint32_t typical_cell(const TluSite *site) {
    double mean = (double)tlu_site_points(site) / site->cell_count, least = INFINITY;
    uint32_t typical = 0;
    for (uint32_t i = 0; i < site->cell_count; i++) {
        double gap =
            fabs(log((double)tlu_cell_points(&site->cells[i], site->program.inputs) / mean));
        typical = gap < least ? i : typical;
        least = MIN(least, gap);
    }
    return typical;
}

static double time_table(const Tools *tools, TluChecker *checker, const TluSite *site,
                         TluTable *table) {
    g_autoptr(GArray) wrong = g_array_new(false, false, sizeof(TluWrongEntry));
    double started = tlu_time_used();
    if (!tlu_site_is_stored(site))
        return 0;
    if (!tlu_checker_build(checker, table, NULL))
        return NAN;
    TluPacked packed = tlu_pack(tools->packer, table);
    tlu_unpack(tools->unpacker, &packed, table, NULL);
    tlu_table_hash(table, tools->hasher);
    if (!tlu_checker_load(checker, table, NULL))
        return NAN;
    if (tools->method != TLU_REFERENCE) // that method's entries are counted as points
        tlu_checker_audit(checker, table, tlu_samples_a_table(site), wrong, NULL);
    return tlu_time_used() - started;
}

// The cost of a typical cell's table, and of one of its points.
static TluEstimate time_cell(const Tools *tools, const TluSite *site, double *table_seconds) {
    TluSiteInfo info = tlu_site_info(site);
    info.entries = TLU_AT_POINT; // minimax would scan the whole cell
    uint32_t number = typical_cell(site);
    g_autoptr(TluChecker) checker =
        tlu_checker_new(tools->method, tools->kernel, &site->program, &info);
    TluTable table;
    tlu_checker_bind(checker, tlu_site_binding(site, number));
    if (isnan(time_table(tools, checker, site, &table)))
        return (TluEstimate){0};
    *table_seconds = time_table(tools, checker, site, &table); // now that memory is warm

    TluSlice slice = tlu_cell_slice(site, number);
    uint64_t trial = tlu_points_a_moment(site, tools->method) / TRIALS_A_MOMENT + 1;
    TluEstimate all = time_points(checker, &table, slice, trial, tools->method);
    double points = (double)tlu_slice_points(&slice);
    return (TluEstimate){0, all.evaluations / points, all.seconds / points};
}

typedef struct {
    TluEstimate point;
    double table_seconds;
} Timing;

// The blocks of a transformer differ only in their constants, so one site stands for all that have
// its ops, and about as many inputs and outputs.
static Timing recall_timing(const Tools *tools, const TluSite *site) {
    g_autoptr(GByteArray) key = g_byte_array_new();
    uint8_t facts[] = {site->kind,
                       site->form,
                       site->may_err,
                       (uint8_t)g_bit_storage(tlu_table_cost(site)),
                       (uint8_t)g_bit_storage(tlu_site_points(site) / site->cell_count),
                       (uint8_t)tlu_range_width(tlu_site_output(site)),
                       (uint8_t)tlu_samples_a_table(site)};
    g_byte_array_append(key, facts, sizeof facts);
    for (TluRef at = 0; at < site->program.length; at++)
        g_byte_array_append(key, &site->program.code[at].op, 1);
    uint32_t number = tlu_number_of(tools->kinds, key->data, key->len, tools->timings->len);
    if (number == tools->timings->len) {
        Timing timing = {0};
        timing.point = time_cell(tools, site, &timing.table_seconds);
        g_array_append_val(tools->timings, timing);
    }
    return g_array_index(tools->timings, Timing, number);
}

static TluEstimate time_site(const Tools *tools, const TluSite *site, const uint32_t *recipes,
                             uint32_t new_recipes) {
    g_autoptr(GArray) slices = tlu_site_slices(site, recipes);
    double entries = (double)new_recipes * tlu_site_entries(site);
    double points = tools->method == TLU_REFERENCE ? entries : 0;
    for (guint i = 0; i < slices->len; i++)
        points += (double)tlu_slice_points(&g_array_index(slices, TluSlice, i));
    points *= tlu_site_is_minimax(site) ? 2 : 1;
    if (tlu_site_checks_outside(site)) // `prove` finds few steps there
        points += tools->method == TLU_PROVE ? 0 : (double)tlu_site_outside(site);
    Timing each = recall_timing(tools, site);
    return (TluEstimate){entries, points * each.point.evaluations,
                         points * each.point.seconds + new_recipes * each.table_seconds};
}

TluEstimate tlu_estimate(const TluPlan *plan, const TluRecipes *recipes, TluMethod method,
                         const TluKernel *kernel) {
    g_autoptr(TluPacker) packer = tlu_packer_new(), unpacker = tlu_packer_new();
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    g_autoptr(TluArena) arena = tlu_arena_new();
    Tools tools = {method,
                   kernel,
                   packer,
                   unpacker,
                   hasher,
                   tlu_numbering_new(arena),
                   tlu_arena_array(arena, sizeof(Timing))};
    TluEstimate total = {0};
    guint stride = (plan->sites->len / MAX_SMALL_SITES) | 1, small = 0, recipe = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        guint first = recipe;
        while (recipe < recipes->firsts->len &&
               g_array_index(recipes->firsts, TluPlace, recipe).site == i)
            recipe++;
        double weight = moments_at_most(site, TLU_ENUMERATE) > 1 ? 1
                        : small++ % stride                       ? 0
                                                                 : stride;
        TluEstimate own =
            weight ? time_site(&tools, site, tlu_site_recipes(recipes, i), recipe - first)
                   : (TluEstimate){0};
        total.entries += weight * own.entries;
        total.evaluations += weight * own.evaluations;
        total.seconds += weight * own.seconds;
    }
    return total;
}
