#include "src/sizing/forms.h"

#include "src/forms/fit.h"
#include "src/forms/scaling.h"
#include "src/forms/words.h"
#include "src/program/interval.h"
#include "src/tables/digest.h"

enum {
    TABLE_BITS = 16,         // the most index bits of a table, except in fixed point
    LARGE_BYTES = 1000000,   // a site with larger tables looks for a smaller form
    MANY_ENTRIES = 1 << 24,  // a site with more entries takes a form even if that errs
    TRIED_FUNCTIONS = 4,     // this many of a site's functions give the size of all
    FEW_TURNS = 16,          // changes of direction allowed in a block of samples
    SMALL_OUTPUTS = 1 << 10, // up to this, a join's thresholds are smaller than its table
};

typedef TluRange Windows[TLU_MAX_INPUTS];

// The distinct functions among a site's cells.
typedef struct {
    TluArena *arena;
    const TluSite *site;
    TluRecipes recipes;
    uint32_t count;
    Windows *hulls; // for each function, the hull of its cells' domains
    TluInterval *scratch;
} Survey;

static const double *params_of(const Survey *survey, uint32_t function) {
    return tlu_site_params(survey->site,
                           g_array_index(survey->recipes.firsts, TluPlace, function).cell);
}

static TluInterval bound(const TluSite *site, const double *params, const TluRange *inputs,
                         TluInterval *scratch) {
    TluInterval box[TLU_MAX_INPUTS];
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        box[k] = tlu_interval((double)inputs[k].lo, (double)inputs[k].hi);
    return tlu_interval_run(&site->program, box, params, scratch);
}

static TluInterval bound_function(const Survey *survey, uint32_t function) {
    return bound(survey->site, params_of(survey, function), survey->hulls[function],
                 survey->scratch);
}

static Survey survey_of(const TluSite *site) {
    Survey survey = {tlu_arena_new(), site, .recipes = tlu_recipes_of(site, 1)};
    survey.count = survey.recipes.firsts->len;
    survey.hulls = tlu_new(survey.arena, Windows, survey.count);
    survey.scratch = tlu_new(survey.arena, TluInterval, site->program.length);
    for (uint32_t i = 0; i < survey.count; i++)
        survey.hulls[i][0] = survey.hulls[i][1] = TLU_NO_RANGE;
    for (uint32_t i = 0; i < site->cell_count; i++) {
        TluRange *hull = survey.hulls[tlu_site_recipes(&survey.recipes, 0)[i]];
        for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
            hull[k] = tlu_range_hull(hull[k], tlu_cell_domain(&site->cells[i], k));
    }
    return survey;
}

static void survey_clear(Survey *survey) {
    tlu_recipes_clear(&survey->recipes);
    tlu_arena_free(survey->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

// The distance from one function that is tried to the next.
static uint32_t stride_of(const Survey *survey) {
    return (survey->count + TRIED_FUNCTIONS - 1) / TRIED_FUNCTIONS;
}

static uint64_t table_bytes(const Survey *survey, uint32_t function) {
    TluInterval values = bound_function(survey, function);
    TluRange range = {(int64_t)CLAMP(values.lo, -TLU_MAX_INTEGER, TLU_MAX_INTEGER),
                      (int64_t)CLAMP(values.hi, -TLU_MAX_INTEGER, TLU_MAX_INTEGER)};
    return tlu_type_size(tlu_table_type(range)) << tlu_site_width(survey->site);
}

// Whether samples along the last input suggest more steps than a form may have.
static bool seems_dense(const Survey *survey) {
    const TluSite *site = survey->site;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
    _Alignas(64) double values[TLU_BLOCK];
    for (uint32_t i = 0; i < survey->count; i += stride_of(survey)) {
        TluRange first = survey->hulls[i][0], last = survey->hulls[i][site->program.inputs - 1];
        int64_t stride = (last.hi - last.lo) / TLU_BLOCK + 1, turns = 0;
        size_t count = (size_t)((last.hi - last.lo) / stride) + 1;
        double steps = 0, trend = 0;
        tlu_evaluator_bind(evaluator, params_of(survey, i));
        tlu_evaluate_along(evaluator, first.lo + (first.hi - first.lo) / 2,
                           (TluFeed){NULL, (double)last.lo, (double)stride}, count, values);
        for (size_t k = 1; k < count; k++) {
            double change = isfinite(values[k] - values[k - 1]) ? values[k] - values[k - 1] : 0;
            steps += fmin(fabs(change), (double)stride);
            turns += change * trend < 0;
            trend = change != 0 ? change : trend;
        }
        if (steps > TLU_MAX_STEPS || turns > FEW_TURNS)
            return true;
    }
    return false;
}

// Finds a few of the forms, and tells whether they are at most half the size of their tables.
static bool are_forms_smaller(const Survey *survey) {
    TluFitter *fitter =
        tlu_fitter_new(survey->arena, tlu_enumerator_new(survey->arena, tlu_kernel_at(0),
                                                         &survey->site->program, INT64_MAX));
    GArray *words = tlu_arena_array(survey->arena, sizeof(int64_t));
    uint64_t of_forms = 0, of_tables = 0;
    for (uint32_t i = 0; i < survey->count; i += stride_of(survey)) {
        TluForm form = {0};
        TluFitRequest request = {survey->hulls[i][0], TLU_MAX_STEPS, UINT64_MAX, false};
        if (!tlu_fit_unary(fitter, params_of(survey, i), request, &form.outer))
            return false;
        of_forms += tlu_form_write(&form, words).entries * sizeof(int64_t);
        of_tables += table_bytes(survey, i);
    }
    return 2 * of_forms <= of_tables;
}

static bool is_large(const Survey *survey) {
    return survey->count * table_bytes(survey, 0) > LARGE_BYTES;
}

static bool scales_exactly(const Survey *survey, const TluJoin *join) {
    TluScaler *scaler = tlu_scaler_new(survey->arena, tlu_kernel_at(0), join);
    for (uint32_t i = 0; i < survey->count; i++)
        if (!tlu_scaler_choose(scaler, params_of(survey, i), survey->hulls[i]).is_exact)
            return false;
    return true;
}

static TluFormKind choose_for_join(const Survey *survey, int table_bits, bool *may_err) {
    int width = tlu_site_width(survey->site);
    TluJoin join;
    if (!tlu_join_split(survey->arena, &survey->site->program, &join))
        return TLU_TABLE;
    TluInterval outputs = bound_function(survey, 0);
    if (width <= table_bits && !(is_large(survey) && outputs.hi - outputs.lo <= SMALL_OUTPUTS))
        return TLU_TABLE;
    *may_err = !scales_exactly(survey, &join) || seems_dense(survey) ||
               outputs.hi - outputs.lo >= TLU_MAX_STEPS;
    bool has_tables = width <= table_bits || (width <= TLU_MAX_INDEX_BITS &&
                                              (uint64_t)survey->count << width <= MANY_ENTRIES);
    return has_tables && (*may_err || !join.is_chain) ? TLU_TABLE : join.kind;
}

static double points_of(const TluRange *sides) {
    return (double)(sides[0].hi - sides[0].lo + 1) * (double)(sides[1].hi - sides[1].lo + 1);
}

// How the cells of one function share its form.
typedef enum {
    UNSHARED,
    SHARED,
    // The form may err, so all the cells take its window as their domain. Their outputs then hold
    // what it computes, and one scan counts the errors of them all.
    MERGED,
} Sharing;

// An undefined input takes a neighbour's value, which must be one that its own cell declares.
static Sharing sharing_of(const Survey *survey, uint32_t function, double points) {
    TluInterval outputs = bound_function(survey, function);
    double window = points_of(survey->hulls[function]);
    if (outputs.maybe_nan)
        return UNSHARED;
    if (survey->site->program.inputs > 1)
        return !survey->site->may_err ? SHARED : window <= points ? MERGED : UNSHARED;
    return window > TLU_ALWAYS_EXACT_POINTS && outputs.hi - outputs.lo >= TLU_MAX_STEPS ? MERGED
                                                                                        : SHARED;
}

static void set_window(TluCell *cell, uint32_t inputs, const TluRange *hull, Sharing sharing) {
    TluRange small = tlu_range_meet(
        *hull, (TluRange){-TLU_ALWAYS_EXACT_POINTS / 2, TLU_ALWAYS_EXACT_POINTS / 2 - 1});
    if (sharing == MERGED && inputs == 1 && cell->lo[0] >= small.lo && cell->hi[0] <= small.hi) {
        cell->windows[0] = small; // on which a form is always exact
        return;
    }
    for (uint32_t k = 0; k < inputs; k++) {
        cell->windows[k] = sharing == UNSHARED ? tlu_cell_domain(cell, k) : hull[k];
        cell->lo[k] = sharing == MERGED ? hull[k].lo : cell->lo[k];
        cell->hi[k] = sharing == MERGED ? hull[k].hi : cell->hi[k];
    }
}

static void set_windows(const Survey *survey, TluSite *site) {
    const uint32_t *functions = tlu_site_recipes(&survey->recipes, 0);
    double *points = tlu_new(survey->arena, double, survey->count);
    Sharing *sharings = tlu_new(survey->arena, Sharing, survey->count);
    for (uint32_t i = 0; i < site->cell_count; i++)
        points[functions[i]] += (double)tlu_cell_points(&site->cells[i], site->program.inputs);
    for (uint32_t i = 0; survey->count < site->cell_count && i < survey->count; i++)
        sharings[i] = sharing_of(survey, i, points[i]);
    for (uint32_t i = 0; i < site->cell_count; i++)
        set_window(&site->cells[i], site->program.inputs, survey->hulls[functions[i]],
                   sharings[functions[i]]);
}

bool tlu_site_choose_form(TluSite *site, bool is_fixed_point, GError **error) {
    int table_bits = is_fixed_point ? TLU_MAX_INDEX_BITS : TABLE_BITS, width = tlu_site_width(site);
    bool is_asked = site->options.needs_thresholds && site->program.inputs == 1;
    uint64_t most_tables = site->program.params ? site->cell_count : 1;
    if (!is_asked && width <= table_bits && most_tables * sizeof(int64_t) << width <= LARGE_BYTES)
        return true;
    g_auto(Survey) survey = survey_of(site);
    if (is_fixed_point && width > table_bits && seems_dense(&survey))
        return tlu_unsupported(error,
                               "'%s' needs %d bits, and its function takes too many steps for an "
                               "exact form; narrow it with --ranges, round it with --keep-bits, or "
                               "use a lower --scale",
                               site->inputs->tensor, site->inputs->proved_width);
    if (site->program.inputs > 1)
        site->form = choose_for_join(&survey, table_bits, &site->may_err);
    else if (is_asked || width > table_bits || (is_large(&survey) && are_forms_smaller(&survey)))
        site->form = TLU_THRESHOLDS;
    if (site->form != TLU_TABLE) {
        site->kind = TLU_FORM_SITE;
        set_windows(&survey, site);
    }
    return true;
}

// A form clamps too, so it never passes the limits at which its function saturates.
void tlu_site_allow_for_error(TluSite *site) {
    const int64_t most = (int64_t)TLU_MAX_INTEGER;
    g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
    for (uint32_t i = 0; site->may_err && i < site->cell_count; i++) {
        TluRange *output = &site->cells[i].output;
        TluInterval limits =
            bound(site, tlu_site_params(site, i), (Windows){{-most, most}, {-most, most}}, scratch);
        output->lo -= (double)output->lo > fmax(limits.lo, -TLU_MAX_INTEGER);
        output->hi += (double)output->hi < fmin(limits.hi, TLU_MAX_INTEGER);
    }
}
