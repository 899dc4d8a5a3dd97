#include "tests/unit/plain_loop.h"

#include "src/sizing/window.h"
#include "src/tables/digest.h"
#include "verify/random.h"

static void choose_domains(GRand *random, TluSite *site, uint32_t k, int reach) {
    int floor = g_rand_boolean(random) ? -reach : 0;
    bool varies = g_rand_boolean(random);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        TluCell *cell = &site->cells[i];
        cell->lo[k] = i && !varies ? cell[-1].lo[k] : g_rand_int_range(random, floor, reach / 2);
        cell->hi[k] = i && !varies             ? cell[-1].hi[k]
                      : g_rand_boolean(random) ? reach - 1
                                               : g_rand_int_range(random, (int)cell->lo[k], reach);
    }
}

static void choose_options(GRand *random, TluIndexOptions *options) {
    options->keep_bits = g_rand_int_range(random, 1, 12);
    options->max_index_bits = g_rand_int_range(random, 1, 12);
    options->rounding = (uint8_t)g_rand_int_range(random, 0, 3);
    options->protects = g_rand_int_range(random, 0, 3) > 0;
    options->clamps = g_rand_int_range(random, 0, 3) == 0;
    options->entries = g_rand_int_range(random, 0, 3) ? TLU_AT_POINT : TLU_MINIMAX;
}

TluSite random_site(guint32 seed, int extra_bits, TluArena *arena, uint32_t *recipes) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint32_t inputs = g_rand_int_range(random, 0, 4) ? 1 : 2;
    int reach = 1 << g_rand_int_range(random, 1, inputs == 1 ? 11 : 6) << extra_bits;
    TluSite site = {.name = "random",
                    .cell_count = (uint32_t)g_rand_int_range(random, 1, MAX_RANDOM_CELLS + 1)};
    site.cells = tlu_new(arena, TluCell, site.cell_count);
    site.params = tlu_new(arena, double, (size_t)site.cell_count *TLU_RANDOM_PARAMS);
    site.program = tlu_random_program(random, arena, inputs, reach, site.params);
    for (size_t i = 0; i < site.cell_count; i++) {
        bool differs = i && g_rand_int_range(random, 0, 3) == 0;
        site.params[i * TLU_RANDOM_PARAMS] = site.params[0] * (differs ? -0.7 : 1);
        site.params[i * TLU_RANDOM_PARAMS + 1] = site.params[1];
    }
    choose_options(random, &site.options);
    for (uint32_t k = 0; k < inputs; k++)
        choose_domains(random, &site, k, k + 1 < inputs && extra_bits ? 2 : reach);
    tlu_site_sum_up(&site);
    if (site.options.clamps)
        tlu_site_find_windows(&site);
    tlu_site_set_rules(&site);
    g_auto(TluRecipes) found = tlu_recipes_of(&site, 1);
    memcpy(recipes, tlu_site_recipes(&found, 0), site.cell_count * sizeof *recipes);
    return site;
}

static double evaluate(const TluSite *site, uint32_t cell, const int64_t *x) {
    g_autofree double *values = g_new(double, site->program.length);
    return tlu_program_run(&site->program, (double[]){(double)x[0], (double)x[1]},
                           tlu_site_params(site, cell), values);
}

// A missing second input has a rule of all zeros, and so one index.
static int64_t size_of(TluIndexRule rule) {
    return INT64_C(1) << rule.bits;
}

static int64_t lowest_of(TluIndexRule rule) {
    return rule.is_signed ? -size_of(rule) / 2 : 0;
}

static TluIndexRule rule_of(const TluSite *site, uint32_t cell, uint32_t k) {
    return tlu_cell_rule(&site->cells[cell], k, site->inputs[k].rule);
}

static int64_t point_of(TluIndexRule rule, int64_t place) {
    int64_t point = (place + lowest_of(rule)) * (1 << rule.shift);
    return rule.clamps ? MIN(rule.window.lo + point, rule.window.hi) : point;
}

static int64_t *table_of_points(TluArena *arena, const TluSite *site, uint32_t cell) {
    TluIndexRule a = rule_of(site, cell, 0), b = rule_of(site, cell, 1);
    int64_t entries = size_of(a) * size_of(b), *table = tlu_new(arena, int64_t, (size_t)entries);
    double *values = tlu_new(arena, double, (size_t)entries);
    for (int64_t i = 0; i < entries; i++)
        values[i] = evaluate(site, cell,
                             (int64_t[]){point_of(a, i / size_of(b)), point_of(b, i % size_of(b))});
    for (int64_t i = 0; i < entries; i++) {
        double value = NAN;
        for (int64_t away = 0; isnan(value) && away < entries; away++) {
            value = i >= away ? values[i - away] : NAN;
            value = isnan(value) && i + away < entries ? values[i + away] : value;
        }
        if (isnan(value))
            return NULL;
        table[i] = (int64_t)value;
    }
    return table;
}

// The places along one axis of the table that x can take, if they are all there.
static bool places_of(TluIndexRule rule, int64_t x, TluRange *places) {
    double step = 1 << rule.shift, half = rule.rounding == TLU_EXACT ? step / 2 : 0;
    x = rule.clamps ? CLAMP(x, rule.window.lo, rule.window.hi) - rule.window.lo : x;
    places->lo = (int64_t)floor(((double)x + half) / step) - lowest_of(rule);
    places->hi = places->lo + (rule.rounding == TLU_APPROXIMATE && step > 1);
    return places->lo >= 0 && places->hi < size_of(rule);
}

static void note(TluTally *tally, TluFault fault, TluPoint point) {
    if (tally->faults[fault]++ == 0)
        tally->first[fault] = point;
}

static void widen(TluRange *span, int64_t value) {
    *span = (TluRange){MIN(span->lo, value), MAX(span->hi, value)};
}

static int64_t error_over(TluRange span, int64_t entry) {
    return MAX(span.hi - entry, entry - span.lo);
}

// The error is convex, so the entry goes downhill by ever smaller leaps until none helps.
static int64_t descend(TluRange span, int64_t entry) {
    int64_t start = entry;
    for (int64_t leap = INT64_C(1) << 54; leap; leap /= 2)
        for (int64_t way = -leap; way <= leap; way += 2 * leap)
            entry += error_over(span, entry + way) < error_over(span, entry) ? way : 0;
    int64_t nearer = entry + (start > entry) - (start < entry);
    return error_over(span, nearer) == error_over(span, entry) ? nearer : entry;
}

static void minimize_errors(const TluSite *site, uint32_t number, int64_t *table) {
    const TluCell *cell = &site->cells[number];
    TluIndexRule a = rule_of(site, number, 0), b = rule_of(site, number, 1);
    int64_t entries = size_of(a) * size_of(b), x[2];
    g_autofree TluRange *spans = g_new0(TluRange, entries);
    for (int64_t i = 0; i < entries; i++)
        spans[i] = TLU_NO_RANGE;
    for (x[0] = cell->lo[0]; x[0] <= cell->hi[0]; x[0]++)
        for (x[1] = cell->lo[1]; x[1] <= cell->hi[1]; x[1]++) {
            TluRange rows, columns;
            double value = evaluate(site, number, x);
            if (isnan(value) || !places_of(a, x[0], &rows) || !places_of(b, x[1], &columns))
                continue;
            for (int64_t row = rows.lo; row <= rows.hi; row++)
                for (int64_t column = columns.lo; column <= columns.hi; column++)
                    widen(&spans[row * size_of(b) + column], (int64_t)value);
        }
    for (int64_t i = 0; i < entries; i++)
        table[i] = spans[i].lo <= spans[i].hi ? descend(spans[i], table[i]) : table[i];
}

const int64_t *plain_table(TluArena *arena, const TluSite *site, uint32_t cell) {
    int64_t *table = table_of_points(arena, site, cell);
    if (table && site->options.entries == TLU_MINIMAX)
        minimize_errors(site, cell, table);
    return table;
}

// Whether the function is the same at `at` and the next value of that input, whatever the other is.
static bool is_level(const TluSite *site, uint32_t cell, uint32_t input, int64_t at) {
    int64_t here[2], next[2];
    here[input] = at;
    next[input] = at + 1;
    for (int64_t other = site->cells[cell].lo[!input]; other <= site->cells[cell].hi[!input];
         other++) {
        here[!input] = next[!input] = other;
        double a = evaluate(site, cell, here), b = evaluate(site, cell, next);
        if (a != b && !(isnan(a) && isnan(b)))
            return false;
    }
    return true;
}

TluRange plain_window(const TluSite *site, uint32_t cell, uint32_t input) {
    TluRange window = {site->cells[cell].lo[input], site->cells[cell].hi[input]};
    while (window.lo < window.hi && is_level(site, cell, input, window.lo))
        window.lo++;
    while (window.lo < window.hi && is_level(site, cell, input, window.hi - 1))
        window.hi--;
    return window;
}

static void count_point(const TluSite *site, const int64_t *table, TluPoint at, TluTally *tally,
                        TluRange *span) {
    double value = evaluate(site, at.cell, at.input);
    TluRange rows, columns = {0};
    bool fits = places_of(rule_of(site, at.cell, 0), at.input[0], &rows) &&
                places_of(rule_of(site, at.cell, 1), at.input[1], &columns);
    at.expected = isnan(value) ? 0 : (int64_t)value;
    int64_t error = -1;
    for (int64_t row = rows.lo; fits && row <= rows.hi; row++)
        for (int64_t column = columns.lo; column <= columns.hi; column++) {
            int64_t got = table[row * size_of(site->inputs[1].rule) + column];
            at.got = ABS(got - at.expected) > error ? got : at.got;
            error = ABS(at.got - at.expected);
            widen(span, got);
        }
    tally->points++;
    if (!fits)
        note(tally, TLU_OVERFLOW, at);
    if (isnan(value)) {
        note(tally, TLU_UNDEFINED, at);
        return;
    }
    widen(span, at.expected);
    if (fits) {
        uint32_t bin = (uint32_t)(error < 256 ? error : 256 + ilogb((double)error) - 8);
        tally->histogram[bin]++;
        tally->bins = MAX(tally->bins, bin + 1);
    }
    if (error > (int64_t)tally->max_error) {
        tally->max_error = (uint64_t)error;
        tally->worst = at;
    }
}

TluTally plain_tally(TluArena *arena, const TluSite *site, const int64_t *const *tables,
                     TluRange *spans) {
    TluTally tally = {.bins = 1, .histogram = tlu_new(arena, uint64_t, TLU_BINS)};
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        spans[i] = (TluRange){INT64_MAX, INT64_MIN};
        for (int64_t a = cell->lo[0]; a <= cell->hi[0]; a++)
            for (int64_t b = cell->lo[1]; b <= cell->hi[1]; b++)
                count_point(site, tables[i], (TluPoint){i, .input = {a, b}}, &tally, &spans[i]);
    }
    return tally;
}
