// Confirms each cell on the whole of its domain, and holds each site's error to the verdict's.
#include "check.h"

// A cell, with all that decides what it computes.
typedef struct {
    int64_t kind, inputs, instructions, params, max_error, is_minimax;
    const Site *site;
    const Cell *cell;
    const Rebase *rebase;
    Program function;
    Range box[2];
} Part;

// Parts that compare equal have the same function, and store and claim the same for it.
static int compare(const void *left, const void *right) {
    const Part *a = left, *b = right;
    const IndexRule *rules = file.inputs.at;
    int order = memcmp(a, b, offsetof(Part, site));
#define THEN(x, y, size) (order = order ? order : memcmp(x, y, size))
    THEN(a->cell, b->cell, offsetof(Cell, lo));
    THEN(a->rebase, b->rebase, a->kind == REBASE_SITE ? sizeof(Rebase) : 0);
    THEN(a->function.params, b->function.params, a->params * sizeof(double));
    THEN(&rules[a->site->first_input], &rules[b->site->first_input], a->inputs * sizeof *rules);
    return THEN(a->function.code, b->function.code, a->instructions * sizeof(Instruction));
}

static int64_t locate_part(const Part *part) {
    locate("site", part->site - file.sites.at, file.names.at[part->site - file.sites.at]);
    return part->cell - &file.cells.at[part->site->first_cell];
}

// An entry is the function where its index points, unless that is undefined.
static void check_entries(const Part *part, const Stored *stored) {
    for (int64_t at = 0; at < stored->sizes[0] * stored->sizes[1]; at++) {
        Range x[2] = {point(floor((double)at / stored->sizes[1])), point(at % stored->sizes[1])};
        for (int k = 0; k < part->inputs; k++) {
            const Form *rule = &stored->forms[k];
            double from = ldexp(x[k].lo - rule->zero, rule->shift);
            x[k] = point(rule->first == INT64_MIN ? from : fmin(rule->first + from, rule->last));
        }
        Range y = evaluate(part->function, x, true);
        require(y.nan || !is_exact(y) || y.lo == stored->entries[at],
                "cell %ld: entry %ld is not %.17g", locate_part(part), at, y.lo);
    }
}

// Equal parts are compared once, on the hull of their domains. If that fails, perhaps only between
// the domains, each is compared on its own. Then each is held to the output that it declares.
static void check_equal_parts(const Part *first, const Part *end) {
    locate_part(first);
    Stored stored = load_stored(first->site, first->cell, first->rebase);
    bool is_same = first->kind == FORM_SITE && file.table_index.at[first->cell->table].exact;
    Claim claim = {first->function, &stored, EXACT, .max_error = is_same ? 0 : first->max_error};
    Range all[2] = {NOTHING, NOTHING};
    for (const Part *it = first; it < end; it++)
        all[0] = hull(all[0], it->box[0]), all[1] = hull(all[1], it->box[1]);
    bool hull_holds = error_holds(&claim, all);
    for (const Part *it = first; it < end; it++) {
        Claim own = claim;
        own.error_is_known = hull_holds || error_holds(&own, it->box);
        own.output = span(it->cell->output_lo, it->cell->output_hi);
        if (own.error_is_known && holds(&own, it->box))
            continue;
        Range *x = own.witness, got = stored_over(&stored, x), y = evaluate(it->function, x, true);
        require(false,
                "cell %ld at (%.0f, %.0f): the function gives %.17g and the artifact %.17g..%.17g, "
                "which are not both in %.0f..%.0f and within %.0f",
                locate_part(it), x[0].lo, x[1].lo, y.nan ? NAN : y.lo, got.lo, got.hi,
                own.output.lo, own.output.hi, own.max_error);
    }
    if (first->kind == LOOKUP_SITE && !first->is_minimax)
        check_entries(first, &stored);
    for (int k = 0; k < COUNT(stored.forms); k++)
        free(stored.forms[k].thresholds), free(stored.forms[k].values);
    free(stored.entries);
}

// Sets a part's box to its domain, which must fit its register. Returns the number of its points.
static int64_t take_domain(Part *part) {
    const Cell *cell = part->cell;
    int64_t bits = file.settings.at->limit_bits, points = 1;
    if (!bits && part->kind == REBASE_SITE && !file.settings.at->fixed_point) // 48 if `reduced`
        bits = file.settings.at->rebase < TFLITE || part->rebase->multiplier % 65536 ? 32 : 48;
    double limit = bits > 0 && bits < 54 ? ldexp(1, bits - 1) : LIMIT;
    for (int k = 0; k < part->inputs; k++) {
        Range x = part->box[k] = span(cell->lo[k], cell->hi[k]);
        Range window = span(cell->window[2 * k], cell->window[2 * k + 1]);
        sane(cell->lo[k] <= cell->hi[k] && is_exact(x) && cell->output_lo <= cell->output_hi);
        require(-limit <= x.lo && x.hi < limit, "input %d overflows its register", k);
        require(part->kind != FORM_SITE || contains(window, x), "input %d leaves its window", k);
        sane(!__builtin_mul_overflow(points, cell->hi[k] - cell->lo[k] + 1, &points));
    }
    return points;
}

static bool matches(const char *pattern, const char *name) { // NOLINT(misc-no-recursion)
    if (*pattern == '*')
        return matches(pattern + 1, name) || (*name && matches(pattern, name + 1));
    if (*pattern == '?' && *name && (name[1] & 0xC0) == 0x80) // within a character of UTF-8
        return matches(pattern, name + 1);
    bool is_same = *pattern == *name || (*pattern == '?' && *name);
    return is_same && (!*name || matches(pattern + 1, name + 1));
}

// A site's own options. Later patterns override earlier ones, and its full name overrides them all.
static Option options_of(const char *name, bool *is_rounded) {
    Option own = *file.options.at;
    for (int64_t i = 0, n = file.patterns.count; i < 2 * n; i++) {
        Option it = file.site_settings.at[i % n];
        const char *pattern = file.patterns.at[i % n];
        if (i < n ? !matches(pattern, name) : strcmp(pattern, name) != 0)
            continue;
        own.max_error = it.max_error < 0 ? own.max_error : it.max_error;
        own.entries = it.entries < 0 ? own.entries : it.entries;
        *is_rounded |= it.keep_bits >= 0 || it.rounding >= 0 || it.max_index_bits >= 0 ||
                       it.entries >= 0 || it.clamp > 0 || it.overflow_protection == 0;
    }
    return own;
}

// Makes a part of each cell, and holds the site's recorded error, which it returns, to its bound.
static double split(const Site *site, const char *name, Result result, Part *parts) {
    enum { AUTO, STEP, SPAN };
    bool is_rebase = site->kind == REBASE_SITE, is_rounded = is_rebase || !file.settings.at->exact;
    Option own = options_of(name, &is_rounded);
    Part part = {site->kind, site->inputs, site->instructions, site->params, .site = site};
    part.max_error = result.max_error, part.is_minimax = own.entries;
    part.function = (Program){&file.code.at[site->first_instruction], site->instructions, NULL};
    validate(part.function, site->inputs, site->params);
    Range outputs = NOTHING;
    for (int64_t i = 0; i < site->cells; parts[i++] = part) {
        part.cell = &file.cells.at[site->first_cell + i];
        part.rebase = &file.rebases.at[is_rebase ? site->first_rebase + i : 0];
        part.function.params = &file.params.at[site->first_param + i * site->params];
        sane(!__builtin_sub_overflow(result.points, take_domain(&part), &result.points));
        outputs = hull(outputs, span(part.cell->output_lo, part.cell->output_hi));
    }
    require(!result.points, "its domains have not the number of points that it records");
    int64_t rule = file.settings.at->tolerance;
    double error = (double)result.max_error + (site->inner ? 0 : site->drift);
    sane(is_exact(outputs) && error < LIMIT && rule >= AUTO && rule <= SPAN && !(own.entries >> 1));
    double bound = rule == SPAN ? fmax(1, fmin(floor((outputs.hi - outputs.lo + 1) / 32), 8)) : 1;
    bound = own.max_error >= 0 ? own.max_error : rule == AUTO && is_rounded ? INFINITY : bound;
    require(error <= (site->inner ? 0 : bound), "its error of %.17g is more than may pass", error);
    require(own.max_error < 0 || result.max_distance <= bound, "its distance is too great");
    if (error > result.max_error)
        trust("that the model's floats are within a drift of %ld of it", site->drift);
    return error;
}

double check_sites(void) {
    Part *parts = allocate(file.cells.count, sizeof *parts), *last = parts;
    double error = 0;
    for (int64_t i = 0; i < file.sites.count; i++) {
        const Site *site = &file.sites.at[i];
        locate("site", i, file.names.at[i]), within(i, 1, results);
        Result result = file.results.at[i];
        sane(site->kind >= LOOKUP_SITE && site->kind <= FORM_SITE && site->params >> 24 == 0);
        sane(site->inputs == 1 || (site->inputs == 2 && site->kind != REBASE_SITE));
        sane(site->first_cell == last - parts && result.max_error >= 0 && site->drift >= 0);
        within(site->first_input, site->inputs, inputs);
        within(site->first_instruction, site->instructions, code);
        within(site->first_param, site->cells * site->params, params);
        within(site->first_rebase, site->kind == REBASE_SITE ? site->cells : 0, rebases);
        require(!result.overflows && !result.escapes, "it records overflows or escapes");
        require(!result.undefined || file.settings.at->allow_undefined, "it is partly undefined");
        error = fmax(error, split(site, file.names.at[i], result, last));
        last += site->cells;
    }
    sane(last - parts == file.cells.count);
    qsort(parts, file.cells.count, sizeof *parts, compare);
    for (Part *first = parts, *end = parts; first < last; first = end) {
        while (end < last && !compare(first, end))
            end++;
        check_equal_parts(first, end);
    }
    return error;
}
