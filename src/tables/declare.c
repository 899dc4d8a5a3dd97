#include "src/tables/declare.h"

#include <string.h>

#include "src/tables/query.h"

enum {
    MAX_SPLITS = 1024, // per search; any box left after that contributes its interval bounds
    MAX_DEPTH = 128,   // each split halves a side, and two sides have at most 108 bits
    MAX_IDENTITY_POINTS = 1 << 26,
};

// Input k takes spacing[k] times each integer from lo[k] to hi[k].
typedef struct {
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS], spacing[TLU_MAX_INPUTS];
} Box;

typedef struct {
    const TluSite *site;
    const TluCellFunction *function;
    double lo, hi; // the least and greatest values found so far
} Search;

static void include(Search *search, double lo, double hi) {
    search->lo = lo < search->lo ? lo : search->lo;
    search->hi = hi > search->hi ? hi : search->hi;
}

static double input_at(const Box *box, int side, int64_t place) {
    return (double)(place * box->spacing[side]);
}

static TluInterval bound(const Search *search, const Box *box) {
    TluInterval inputs[TLU_MAX_INPUTS];
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        inputs[k] = tlu_interval(input_at(box, k, box->lo[k]), input_at(box, k, box->hi[k]));
    return tlu_cell_function_bound(search->function, inputs);
}

static int longer_side(const Box *box) {
    return box->hi[1] - box->lo[1] > box->hi[0] - box->lo[0];
}

// Evaluates `count` points along one side of the box, `stride` apart, at both ends of the other.
static void sample(Search *search, const Box *box, int side, int64_t count, int64_t stride) {
    int other = !side;
    TluFeed feeds[TLU_MAX_INPUTS] = {0};
    double values[TLU_BLOCK];
    feeds[side] =
        (TluFeed){NULL, input_at(box, side, box->lo[side]), (double)(stride * box->spacing[side])};
    for (int end = 0; end <= (box->lo[other] < box->hi[other]); end++) {
        feeds[other].start = input_at(box, other, (end ? box->hi : box->lo)[other]);
        tlu_evaluate(search->function->evaluator, feeds, (size_t)count, values);
        for (int64_t i = 0; i < count; i++)
            include(search, values[i], values[i]);
    }
}

static bool is_covered(const Search *search, TluInterval bounds) {
    return tlu_interval_is_empty(bounds) || (bounds.lo >= search->lo && bounds.hi <= search->hi);
}

// Returns whether the box is finished. It may evaluate some of the box's points to finish it.
static bool settle(Search *search, const Box *box, TluInterval bounds) {
    int side = longer_side(box);
    int64_t length = box->hi[side] - box->lo[side], breadth = box->hi[!side] - box->lo[!side];
    if (is_covered(search, bounds))
        return true;
    bool is_monotone = breadth == 0 && bounds.trend != TLU_TURNING;
    if (!is_monotone && breadth <= 1 && length < TLU_BLOCK) {
        sample(search, box, side, length + 1, 1);
        return true;
    }
    if ((double)length * (double)box->spacing[side] > TLU_MAX_INTEGER)
        return false; // float64 may not hold a stride this long
    sample(search, box, side, 2, length);
    return is_monotone || is_covered(search, bounds);
}

// Finds the function's extremes on a box by branch and bound.
static void search_box(Search *search, Box whole) {
    Box stack[MAX_DEPTH];
    stack[0] = whole;
    for (int depth = 1, splits = 0; depth > 0;) {
        Box box = stack[--depth];
        TluInterval bounds = bound(search, &box);
        if (settle(search, &box, bounds))
            continue;
        if (splits++ >= MAX_SPLITS) {
            include(search, bounds.lo, bounds.hi);
            continue;
        }
        int side = longer_side(&box);
        int64_t middle = box.lo[side] + (box.hi[side] - box.lo[side]) / 2;
        stack[depth] = stack[depth + 1] = box;
        stack[depth++].hi[side] = middle;
        stack[depth++].lo[side] = middle + 1;
    }
}

// An undefined entry copies a neighbour that no input may reach, so this builds the table to see.
static bool search_table(Search *search, const TluCell *cell, const Box *indices, GError **error) {
    TluIndexing indexing = tlu_cell_indexing(cell, tlu_site_indexing(search->site));
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluScanner scanner = {tlu_enumerate, &search->site->program,
                          .evaluator = search->function->evaluator};
    TluTable table;
    if (!tlu_table_make(tlu_table_maker_new(arena), &scanner, &indexing, &table, error))
        return false;
    for (uint32_t entry = 0; entry < table.entries; entry++) {
        int64_t at[TLU_MAX_INPUTS] = {0};
        double value = (double)tlu_table_at(&table, entry);
        tlu_indexing_locate(&indexing, entry, at);
        if (at[0] >= indices->lo[0] && at[0] <= indices->hi[0] && at[1] >= indices->lo[1] &&
            at[1] <= indices->hi[1])
            include(search, value, value);
    }
    return true;
}

static bool search_entries(Search *search, const TluCell *cell, GError **error) {
    Box indices = {.spacing = {1, 1}};
    bool reaches_table = true;
    for (uint32_t k = 0; k < search->site->program.inputs; k++) {
        TluIndexRule rule = tlu_cell_rule(cell, k, search->site->inputs[k].rule);
        TluRange reach = tlu_index_reach(rule, tlu_cell_domain(cell, k));
        indices.lo[k] = reach.lo;
        indices.hi[k] = MIN(reach.hi, tlu_index_range(rule).hi);
        indices.spacing[k] = tlu_index_stride(rule);
        reaches_table &= indices.lo[k] <= indices.hi[k];
    }
    if (!reaches_table || search->site->options.clamps || bound(search, &indices).maybe_nan)
        return search_table(search, cell, &indices, error);
    search_box(search, indices);
    return true;
}

// Entries of a minimax or clamping table lie within the function's range on the domain, as long as
// the function is defined everywhere there.
static bool has_entries_within(const Search *search, const Box *domain) {
    if (search->site->options.entries != TLU_MINIMAX && !search->site->options.clamps)
        return false;
    TluInterval bounds = bound(search, domain);
    return !bounds.maybe_nan && tlu_is_defined(bounds.lo) && tlu_is_defined(bounds.hi);
}

static bool declare_cell(const TluCellFunction *function, GError **error) {
    TluCell *cell = &function->site->cells[function->cell];
    const TluRebase *rebase = tlu_site_rebase(function->site, function->cell);
    Search search = {function->site, function, INFINITY, -INFINITY};
    Box domain = {{cell->lo[0], cell->lo[1]}, {cell->hi[0], cell->hi[1]}, .spacing = {1, 1}};
    search_box(&search, domain);
    if (rebase)
        include(&search, (double)tlu_rebase_apply(rebase, cell->lo[0]),
                (double)tlu_rebase_apply(rebase, cell->hi[0]));
    else if (tlu_site_is_lookup(function->site) && !has_entries_within(&search, &domain) &&
             !search_entries(&search, cell, error))
        return false;
    if (search.lo <= search.hi)
        cell->output = (TluRange){(int64_t)fmax(search.lo, -TLU_MAX_INTEGER),
                                  (int64_t)fmin(search.hi, TLU_MAX_INTEGER)};
    return true;
}

bool tlu_site_declare(TluSite *site, GError **error) {
    g_autofree uint32_t *firsts = tlu_query_cells(site, declare_cell, error);
    for (uint32_t i = 0; firsts && i < site->cell_count; i++)
        site->cells[i].output = site->cells[firsts[i]].output;
    return firsts != NULL;
}

bool tlu_site_declare_function(TluSite *site, GError **error) {
    TluSite untabled = *site;
    untabled.kind = TLU_FORM_SITE;
    return tlu_site_declare(&untabled, error);
}

static bool is_identity_on(TluEvaluator *evaluator, int64_t lo, int64_t hi) {
    double values[TLU_BLOCK];
    for (; lo <= hi; lo += TLU_BLOCK) {
        int64_t count = MIN(hi - lo + 1, TLU_BLOCK);
        tlu_evaluate(evaluator, &(TluFeed){NULL, (double)lo, 1}, (size_t)count, values);
        for (int64_t i = 0; i < count; i++)
            if (values[i] != (double)(lo + i))
                return false;
    }
    return true;
}

bool tlu_site_is_identity(const TluSite *site) {
    if (site->program.inputs != 1)
        return false;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
    size_t size = site->program.params * sizeof(double);
    TluRange known = {1, 0}; // where f(x) = x is known for the current parameters
    int64_t walked = 0;
    for (uint32_t i = 0; i < site->cell_count; i++) {
        TluRange domain = {site->cells[i].lo[0], site->cells[i].hi[0]};
        const double *params = tlu_site_params(site, i);
        if (domain.lo >= known.lo && domain.hi <= known.hi &&
            memcmp(params, tlu_site_params(site, i - 1), size) == 0)
            continue;
        tlu_evaluator_bind(evaluator, params);
        walked += domain.hi - domain.lo + 1;
        if (walked > MAX_IDENTITY_POINTS || !is_identity_on(evaluator, domain.lo, domain.hi))
            return false;
        known = domain;
    }
    return true;
}
