// What the artifact computes. A rebase and an index rule are lines, as an affine form is.
#include "check.h"

static int64_t clamp(__int128 x, int64_t lo, int64_t hi) {
    return x < lo ? lo : x > hi ? hi : x;
}

// Inputs are below 2^53, so nothing here can overflow.
static int64_t line_at(const Form *line, int64_t x) {
    __int128 y = (__int128)line->multiplier * clamp(x, line->first, line->last);
    return clamp(((y + line->offset[x >= 0]) >> line->shift) + line->zero, line->lo, line->hi);
}

// How many thresholds are at most x.
static int64_t run_at(const Form *form, int64_t x) {
    const int64_t *base = form->thresholds;
    for (int64_t n = form->count; n > 1; n -= n / 2)
        base += base[n / 2 - 1] <= x ? n / 2 : 0;
    return base - form->thresholds + (form->count && *base <= x);
}

Range form_over(const Form *form, Range x) {
    if (!is_exact(x))
        return UNBOUNDED;
    if (!form->values)
        return span(line_at(form, x.lo), line_at(form, x.hi));
    int64_t first = run_at(form, x.lo), last = run_at(form, x.hi);
    Range result = span(form->values[first], form->values[last]);
    for (int64_t k = first + 1; k < last && !form->is_monotone; k++)
        result = hull(result, point(form->values[k]));
    return result;
}

// An input near the middle of x after which the form changes, or NaN if it changes nowhere in x.
// This is only a hint: a cut anywhere is as sound.
double cut_at_step(const Form *form, Range x) {
    int64_t lo = x.lo, hi = x.hi;
    if (form->values) {
        int64_t first = run_at(form, lo), last = run_at(form, hi);
        return first == last ? NAN : (double)(form->thresholds[(first + last - 1) >> 1] - 1);
    }
    int64_t level = line_at(form, lo + (hi - lo) / 2);
    bool is_last = level == line_at(form, hi);
    if (is_last && level == line_at(form, lo))
        return NAN;
    for (int64_t middle; (middle = lo + (hi - lo) / 2) > lo;)
        *((line_at(form, middle) == level) == is_last ? &hi : &lo) = middle;
    return lo;
}

// An index that leaves its table, or an integer that may pass 2^53, gives no bound.
Range stored_over(const Stored *stored, const Range *box) {
    Range a = form_over(&stored->forms[0], box[0]), b = form_over(&stored->forms[1], box[1]);
    if (stored->kind == SUM || stored->kind == PRODUCT)
        return form_over(&stored->forms[2], exactly(stored->kind == SUM ? ADD : MUL, a, b));
    if (stored->kind != TABLE)
        return a;
    a.hi += stored->may_round_up[0], b.hi += stored->may_round_up[1];
    if (a.lo < 0 || a.hi >= stored->sizes[0] || b.lo < 0 || b.hi >= stored->sizes[1])
        return UNBOUNDED;
    Range result = NOTHING;
    for (int64_t i = a.lo; i <= a.hi; i++)
        for (int64_t j = b.lo; j <= b.hi; j++)
            result = hull(result, point(stored->entries[i * stored->sizes[1] + j]));
    return result;
}

static int64_t *read_list(Words *words, int64_t count) {
    const int64_t *head = take(words, 3), bits = head[2], parts = count > 1 ? count - 1 : 1;
    sane(bits >= 0 && bits <= 64);
    const uint64_t *packed = (const uint64_t *)take(words, (count * bits + 63) / 64);
    int64_t *numbers = allocate(count, sizeof *numbers);
    for (int64_t i = 0, at = 0; i < count; i++) {
        __int128 rise = ((__int128)head[1] - head[0]) * i;
        __int128 number = head[0] + rise / parts - (rise % parts < 0);
        for (int k = 0; k < bits; k++, at++)
            number += (packed[at / 64] >> at % 64 & 1) << k;
        sane(number > INT64_MIN && number <= INT64_MAX);
        numbers[i] = number;
    }
    return numbers;
}

static Form read_form(Words *words, int64_t kind) {
    require(kind == AFFINE || kind == THRESHOLDS, "the form %ld is unknown", kind);
    if (kind == AFFINE) {
        const int64_t *w = take(words, 7);
        Form it = {w[0], w[1], w[2], w[4], .lo = w[5], .hi = w[6], .offset = {w[3], w[3]}};
        double reach = fabs((double)it.multiplier) * fmax(-(double)it.first, it.last);
        sane(reach + fabs((double)w[3]) < 0x1p62); // so that a consumer can compute it in int64
        sane(it.first <= it.last && it.lo <= it.hi && it.shift >= 0 && it.shift < 64);
        return it;
    }
    Form form = {.count = *take(words, 1)};
    sane(form.count >= 0 && form.count <= 1 << 26);
    form.thresholds = read_list(words, form.count), form.values = read_list(words, form.count + 1);
    bool rises = false, falls = false;
    for (int64_t k = 0; k < form.count; k++) {
        require(!k || form.thresholds[k - 1] < form.thresholds[k], "its thresholds do not rise");
        rises |= form.values[k] < form.values[k + 1];
        falls |= form.values[k] > form.values[k + 1];
    }
    form.is_monotone = !(rises && falls);
    return form;
}

static Stored load_form(Table table, int64_t inputs) {
    within(table.row, table.words, forms);
    Words words = {&file.forms.at[table.row], table.words};
    Stored stored = {.kind = table.form};
    bool is_join = table.form == SUM || table.form == PRODUCT;
    int64_t head = *take(&words, 1);
    memcpy(stored.exponents, take(&words, 2 * is_join), is_join * sizeof stored.exponents);
    for (int k = 0; k < (is_join ? 3 : 1); k++)
        stored.forms[k] = read_form(&words, is_join ? *take(&words, 1) : table.form);
    sane(!words.count && inputs == 1 + is_join && head == (table.form ^ (table.exact ? 0 : 256)));
    return stored;
}

// Each scheme adds something and rounds down. Ties away from zero add one unit less below 0. Two
// shifts in a row are one, since floor((floor(u / m) + k) / n) = floor((u + km) / mn).
static Stored load_rebase(Rebase it) {
    sane(it.multiplier >= 0 && it.shift >= 0 && it.shift < 120 && it.lo <= it.hi);
    require(it.scheme >= AWAY && it.scheme <= DOUBLE, "the scheme %ld is unknown", it.scheme);
    __int128 half = it.scheme == DOWN ? 0 : (__int128)1 << it.shift >> 1;
    __int128 first = it.scheme == DOUBLE && it.shift > 31 ? 1 << 30 : 0;
    Form line = {INT64_MIN, INT64_MAX, it.multiplier, it.shift, it.zero, .lo = it.lo, .hi = it.hi};
    line.offset[0] = half - first - (it.scheme == AWAY && half), line.offset[1] = half + first;
    return (Stored){AFFINE, .forms = {line}};
}

static Stored load_table(const Site *site, const Cell *cell) {
    enum { NEAREST, TRUNCATE, APPROXIMATE };
    Stored stored = {.kind = TABLE, .sizes = {1, 1}};
    for (int k = 0; k < site->inputs; k++) {
        IndexRule it = file.inputs.at[site->first_input + k];
        Form line = {INT64_MIN, INT64_MAX, 1, it.lsbs_removed, .lo = INT64_MIN, .hi = INT64_MAX};
        if (it.clamped) {
            line.first = cell->window[2 * k], line.last = cell->window[2 * k + 1];
            line.shift = cell->lsbs_removed[k], line.offset[0] = -(__int128)line.first;
        }
        sane(it.rounding >= NEAREST && it.rounding <= APPROXIMATE && line.first <= line.last);
        sane(line.shift >= 0 && line.shift < 60 && it.index_bits >= 0 && it.index_bits <= 24);
        line.offset[1] = line.offset[0] += it.rounding == NEAREST ? 1LL << line.shift >> 1 : 0;
        line.zero = it.index_signed ? 1 << it.index_bits >> 1 : 0;
        stored.forms[k] = line, stored.sizes[k] = 1 << it.index_bits;
        stored.may_round_up[k] = it.rounding == APPROXIMATE && line.shift;
    }
    stored.entries = read_entries(cell->table, stored.sizes[0] * stored.sizes[1]);
    return stored;
}

Stored load_stored(const Site *site, const Cell *cell, const Rebase *rebase) {
    if (site->kind == REBASE_SITE)
        return load_rebase(*rebase);
    within(cell->table, 1, table_index);
    return site->kind == LOOKUP_SITE ? load_table(site, cell)
                                     : load_form(file.table_index.at[cell->table], site->inputs);
}
