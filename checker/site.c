// Confirms a site on the whole of each cell's domain, and holds its error to the verdict's bound.
#include "check.h"

#include <stddef.h>

static const Site *site; // the one that is being checked, with its cells and their parameters
static const Cell *cells;
static const double *params;

static Range domain(int64_t cell, int k) {
    return k < site->inputs ? span(cells[cell].lo[k], cells[cell].hi[k]) : ZERO;
}

// Cells that compare equal have the same function, and store the same for it.
static int compare_cells(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right, n = site->params;
    int order = memcmp(&cells[a], &cells[b], offsetof(Cell, lo));
    if (!order && site->kind == REBASE_SITE) {
        const Rebase *rebases = &file.rebases.at[site->first_rebase];
        order = memcmp(&rebases[a], &rebases[b], sizeof *rebases);
    }
    return order ? order : memcmp(&params[a * n], &params[b * n], n * sizeof *params);
}

// An entry is the function where its index points, unless that is undefined.
static void check_entries(Program function, const Stored *stored, int64_t cell) {
    for (int64_t at = 0; at < stored->sizes[0] * stored->sizes[1]; at++) {
        Range x[2] = {point(at / stored->sizes[1]), point(at % stored->sizes[1])};
        for (int k = 0; k < site->inputs; k++) {
            const Form *rule = &stored->forms[k];
            double from = ldexp(x[k].lo - rule->zero, rule->shift);
            x[k] = point(rule->first == INT64_MIN ? from : fmin(rule->first + from, rule->last));
        }
        Range y = evaluate(function, x, true);
        require(y.nan || !is_exact(y) || y.lo == stored->entries[at],
                "cell %ld: entry %ld is %ld, and not %.17g", cell, at, stored->entries[at], y.lo);
    }
}

static void refute(const Claim *claim, int64_t cell) {
    const Range *x = claim->witness, got = stored_over(claim->stored, x);
    Range y = evaluate(claim->function, x, true);
    stop(REFUSED,
         "cell %ld, input (%.17g, %.17g): the function gives %.17g and the artifact %.17g..%.17g, "
         "but it claims an error of at most %.17g and an output in %ld..%ld",
         cell, x[0].lo, x[1].lo, y.nan ? NAN : y.lo, got.lo, got.hi, claim->max_error,
         cells[cell].output_lo, cells[cell].output_hi);
}

// Equal cells are compared once, on the hull of their domains. If that fails, perhaps only between
// the domains, each is compared on its own. Then each is held to the output that it declares.
static void check_equal_cells(const int64_t *equal, int64_t count, Claim claim, bool is_minimax) {
    Stored stored = load_stored(site, *equal);
    claim.stored = &stored, claim.function.params = &params[*equal * site->params];
    if (site->kind == FORM_SITE && file.table_index.at[cells[*equal].table].exact)
        claim.max_error = 0;
    Range all[2] = {NOTHING, NOTHING};
    for (const int64_t *cell = equal; cell < equal + count; cell++)
        all[0] = hull(all[0], domain(*cell, 0)), all[1] = hull(all[1], domain(*cell, 1));
    bool hull_holds = error_holds(&claim, all);
    for (const int64_t *cell = equal; cell < equal + count; cell++) {
        Range box[2] = {domain(*cell, 0), domain(*cell, 1)};
        Claim own = claim;
        own.error_is_known = hull_holds || error_holds(&own, box);
        own.output = span(cells[*cell].output_lo, cells[*cell].output_hi);
        if (!own.error_is_known || !holds(&own, box))
            refute(&own, *cell);
    }
    if (site->kind == LOOKUP_SITE && !is_minimax)
        check_entries(claim.function, &stored, *equal);
    for (int k = 0; k < COUNT(stored.forms); k++)
        free(stored.forms[k].thresholds), free(stored.forms[k].values);
    free(stored.entries);
}

// Holds the domains to their registers and to the recorded points. Returns the hull of the outputs.
static Range check_domains(int64_t points) {
    Range outputs = NOTHING;
    for (const Cell *cell = cells; cell < cells + site->cells; cell++) {
        int64_t i = cell - cells, bits = file.settings.at->limit_bits, own = 1;
        if (!bits && site->kind == REBASE_SITE && !file.settings.at->fixed_point)
            bits = file.rebases.at[site->first_rebase + i].scheme == REDUCED ? 48 : 32;
        double limit = bits > 0 && bits < 54 ? ldexp(1, bits - 1) : LIMIT;
        for (int k = 0; k < site->inputs; k++) {
            Range x = domain(i, k), window = span(cell->window[2 * k], cell->window[2 * k + 1]);
            sane(cell->lo[k] <= cell->hi[k] && is_exact(x));
            require(-limit <= x.lo && x.hi < limit &&
                        (site->kind != FORM_SITE || contains(window, x)),
                    "cell %ld: input %d overflows its register or its form's window", i, k);
            sane(!__builtin_mul_overflow(own, cell->hi[k] - cell->lo[k] + 1, &own));
        }
        require(own <= points, "its domains have more points than it records");
        points -= own, outputs = hull(outputs, span(cell->output_lo, cell->output_hi));
        sane(cell->output_lo <= cell->output_hi && is_exact(outputs));
    }
    require(!points, "its domains have fewer points than it records");
    return outputs;
}

static bool matches(const char *pattern, const char *name) {
    if (*pattern == '*')
        return matches(pattern + 1, name) || (*name && matches(pattern, name + 1));
    if (*pattern == '?' && *name && (name[1] & 0xC0) == 0x80) // within a character of UTF-8
        return matches(pattern, name + 1);
    return *name ? (*pattern == '?' || *pattern == *name) && matches(pattern + 1, name + 1)
                 : !*pattern;
}

// Holds the recorded error to the site's bound, and returns the site's options. Later patterns
// override earlier ones, and the site's full name overrides them all.
static Options check_bound(const char *name, Result result, double error, Range outputs) {
    enum { AUTO, STEP, SPAN };
    Options own = *file.options.at;
    int64_t rule = file.settings.at->tolerance, n = file.patterns.count;
    bool is_rounded = !file.settings.at->exact || site->kind == REBASE_SITE;
    for (int64_t i = 0; i < 2 * n; i++) {
        Options it = file.site_settings.at[i % n];
        if (i < n ? !matches(file.patterns.at[i], name)
                  : strcmp(file.patterns.at[i - n], name) != 0)
            continue;
        own.max_error = it.max_error < 0 ? own.max_error : it.max_error;
        own.entries = it.entries < 0 ? own.entries : it.entries;
        is_rounded |= it.keep_bits >= 0 || it.rounding >= 0 || it.max_index_bits >= 0 ||
                      it.entries >= 0 || it.clamp > 0 || it.overflow_protection == 0;
    }
    sane(rule >= AUTO && rule <= SPAN && own.entries >> 1 == 0);
    double bound = rule == SPAN ? fmax(1, fmin(floor((outputs.hi - outputs.lo + 1) / 32), 8)) : 1;
    bound = own.max_error >= 0 ? own.max_error : rule == AUTO && is_rounded ? INFINITY : bound;
    require(error <= (site->inner ? 0 : bound) &&
                (own.max_error < 0 || result.max_distance <= bound),
            "its error of %.17g, or its distance, is more than a pass allows", error);
    return own;
}

double check_site(int64_t number) {
    Result result = file.results.at[number];
    site = &file.sites.at[number], locate("site", number, file.names.at[number]);
    sane(site->kind >= LOOKUP_SITE && site->kind <= FORM_SITE && site->params >> 24 == 0);
    sane(site->inputs == 1 || (site->inputs == 2 && site->kind != REBASE_SITE));
    within(site->first_input, site->inputs, inputs);
    within(site->first_instruction, site->instructions, code);
    within(site->first_param, site->cells * site->params, params);
    within(site->first_rebase, site->kind == REBASE_SITE ? site->cells : 0, rebases);
    cells = &file.cells.at[site->first_cell], params = &file.params.at[site->first_param];
    Program function = {&file.code.at[site->first_instruction], site->instructions, NULL};
    validate(function, site->inputs, site->params);
    double error = (double)result.max_error + (site->inner ? 0 : site->drift);
    sane(result.max_error >= 0 && site->drift >= 0 && error < LIMIT);
    require(!result.overflows && !result.escapes &&
                (!result.undefined || file.settings.at->allow_undefined),
            "it records overflows, escapes or undefined points");
    Options own = check_bound(file.names.at[number], result, error, check_domains(result.points));
    trust.drifts += error > result.max_error;

    Claim claim = {function, .output = span(1 - LIMIT, LIMIT - 1), .max_error = result.max_error};
    int64_t *order = allocate(site->cells, sizeof *order);
    for (int64_t i = 0; i < site->cells; i++)
        order[i] = i;
    qsort(order, site->cells, sizeof *order, compare_cells);
    for (int64_t first = 0, end = 1; first < site->cells; first = end++) {
        while (end < site->cells && !compare_cells(&order[first], &order[end]))
            end++;
        check_equal_cells(&order[first], end - first, claim, own.entries);
    }
    return error;
}
