#include "backends/arrays.h"

#include "src/base/numbering.h"

enum { NO_HEIGHTS = -1 };

// Number i is first + step * i + heights[start + i]. Unlike the artifact's lines, this one needs no
// division.
typedef struct {
    int64_t first, step, start;
} List;

typedef struct {
    GArray *heights;
    TluNumbering *starts; // so that lists with equal heights share them
} Pool;

// A join has a rule for each term, and an outer one.
static uint32_t part_count(const TluSite *site) {
    return site->program.inputs > 1 ? TLU_MAX_INPUTS + 1 : 1;
}

static const TluUnary *part_of(const TluForm *form, uint32_t part) {
    return tlu_form_is_join(form->kind) && part < TLU_MAX_INPUTS ? &form->terms[part]
                                                                 : &form->outer;
}

// The range of the numbers' heights above the line through 0 that has this step.
static TluRange hull_above(const int64_t *numbers, uint32_t count, int64_t step) {
    TluRange hull = TLU_NO_RANGE;
    for (uint32_t i = 0; i < count; i++)
        hull = tlu_range_hull(hull, (TluRange){numbers[i] - step * i, numbers[i] - step * i});
    return hull;
}

// The line has the slope of the chord, unless a level one lies closer.
static List add_list(Pool *pool, const int64_t *numbers, uint32_t count) {
    if (count < 2)
        return (List){count ? numbers[0] : 0, 0, NO_HEIGHTS};
    int64_t step = llround((double)(numbers[count - 1] - numbers[0]) / (count - 1));
    TluRange hull = hull_above(numbers, count, step), level = hull_above(numbers, count, 0);
    if (level.hi - level.lo < hull.hi - hull.lo) {
        hull = level;
        step = 0;
    }
    if (hull.lo == hull.hi)
        return (List){hull.lo, step, NO_HEIGHTS};
    guint end = pool->heights->len;
    int64_t *heights = &g_array_index(g_array_set_size(pool->heights, end + count), int64_t, end);
    for (uint32_t i = 0; i < count; i++)
        heights[i] = numbers[i] - step * i - hull.lo;
    uint32_t start = tlu_number_of(pool->starts, heights, count * sizeof *heights, end);
    g_array_set_size(pool->heights, start == end ? end + count : end);
    return (List){hull.lo, step, start};
}

static void write_rule(Pool *pool, const TluUnary *unary, int64_t *rule) {
    if (unary->kind == TLU_AFFINE) {
        const TluAffine *it = &unary->affine;
        int64_t words[TLU_RULE_WORDS] = {TLU_AFFINE, it->inputs.lo, it->inputs.hi,  it->multiplier,
                                         it->offset, it->shift,     it->outputs.lo, it->outputs.hi};
        memcpy(rule, words, sizeof words);
        return;
    }
    const TluThresholds *it = &unary->steps;
    List thresholds = add_list(pool, it->thresholds, it->count);
    List values = add_list(pool, it->values, it->count + 1);
    int64_t words[TLU_RULE_WORDS] = {TLU_THRESHOLDS,  it->count,        thresholds.first,
                                     thresholds.step, thresholds.start, values.first,
                                     values.step,     values.start};
    memcpy(rule, words, sizeof words);
}

const TluTensor *tlu_narrowest(TluArena *arena, const TluTensor *numbers, int *bits) {
    TluRange range = {0, 0};
    for (int64_t i = 0; i < numbers->count; i++)
        range = tlu_range_hull(
            range, (TluRange){tlu_tensor_get_int(numbers, i), tlu_tensor_get_int(numbers, i)});
    int width = tlu_range_width(range);
    TluType type = range.lo < 0 || width > 32 ? tlu_table_type(range)
                   : width <= 8               ? TLU_UINT8
                   : width <= 16              ? TLU_UINT16
                                              : TLU_UINT32;
    TluTensor *narrow = tlu_tensor_new(arena, type, &numbers->shape);
    size_t size = tlu_type_size(narrow->type);
    for (int64_t i = 0; i < narrow->count; i++)
        memcpy((char *)narrow->data + (size_t)i * size, &(int64_t){tlu_tensor_get_int(numbers, i)},
               size);
    if (bits)
        *bits = width;
    return narrow;
}

TluFormArrays tlu_form_arrays(TluArena *arena, const TluLoaded *loaded) {
    g_autoptr(GArray) heights = g_array_new(false, true, sizeof(int64_t));
    g_autoptr(TluArena) scratch = tlu_arena_new();
    Pool pool = {heights, tlu_numbering_new(scratch)};
    uint32_t parts = part_count(loaded->site);
    TluTensor *rules = tlu_tensor_new(
        arena, TLU_INT64, &(TluShape){2, {loaded->count, (int64_t)parts * TLU_RULE_WORDS}});
    TluFormArrays arrays = {.rules = rules};
    for (int64_t i = 0; i < rules->count / TLU_RULE_WORDS; i++) {
        const TluUnary *unary = part_of(&loaded->forms[i / parts], (uint32_t)(i % parts));
        write_rule(&pool, unary, (int64_t *)rules->data + i * TLU_RULE_WORDS);
        arrays.most_thresholds = MAX(arrays.most_thresholds, unary->steps.count);
    }
    g_array_set_size(heights, MAX(heights->len, 1));
    arrays.heights = tlu_narrowest(
        arena, &(TluTensor){TLU_INT64, {1, {heights->len}}, heights->len, .data = heights->data},
        &arrays.height_bits);
    return arrays;
}

bool tlu_forms_count(const TluPlan *plan, TluTableStore *store, const TluSite *site,
                     uint64_t *count, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    for (uint32_t cell = 0; cell < site->cell_count; cell++) {
        if (!g_hash_table_add(seen, &site->cells[cell].table))
            continue;
        g_autoptr(TluArena) scratch = tlu_arena_new();
        TluForm form;
        if (!tlu_store_read_form(scratch, plan, store, site, cell, &form, error))
            return false;
        for (uint32_t part = 0; part < part_count(site); part++)
            *count += TLU_RULE_WORDS + part_of(&form, part)->steps.count;
    }
    return true;
}

const TluTensor *tlu_cell_rules(TluArena *arena, const TluSite *site) {
    enum { OF_REBASE = 5, OF_PLACING = sizeof(TluPlacing) / sizeof(int64_t) };
    size_t columns = site->rebases ? OF_REBASE : OF_PLACING * site->program.inputs;
    int64_t *rows = tlu_new(arena, int64_t, columns * site->cell_count), *row = rows;
    for (uint32_t i = 0; i < site->cell_count; i++, row += columns) {
        const TluRebase *it = tlu_site_rebase(site, i);
        if (it)
            memcpy(row, (int64_t[]){it->multiplier, it->shift, it->zero, it->lo, it->hi},
                   OF_REBASE * sizeof *row);
        for (uint32_t k = 0; !it && k < site->program.inputs; k++)
            ((TluPlacing *)row)[k] = tlu_site_placing(site, i, k);
    }
    bool is_uniform =
        memcmp(rows, rows + columns, (site->cell_count - 1) * columns * sizeof *rows) == 0;
    TluShape shape = {2, {is_uniform ? 1 : site->cell_count, (int64_t)columns}};
    return tlu_arena_copy(arena,
                          &(TluTensor){TLU_INT64, shape, tlu_shape_count(&shape), .data = rows}, 1,
                          sizeof(TluTensor));
}

TluGateArrays tlu_gate_arrays(TluArena *arena, const TluSite *site, uint32_t input) {
    TluGate gate = tlu_gate(site, input);
    TluShape shape = tlu_shape_align(&site->cell_shape, MAX(site->cell_shape.rank, 1));
    TluGateArrays arrays = {tlu_tensor_new(arena, TLU_INT64, &shape),
                            tlu_tensor_new(arena, TLU_INT64, &shape),
                            tlu_tensor_new(arena, TLU_INT64, &shape)};
    for (uint32_t i = 0; i < site->cell_count && tlu_arena_check(arena, NULL); i++) {
        TluGateCell cell = tlu_gate_cell(&gate, site, i, input);
        ((int64_t *)arrays.factors->data)[i] = cell.factor;
        ((int64_t *)arrays.offsets->data)[i] = cell.offset;
        ((int64_t *)arrays.lasts->data)[i] = cell.last;
    }
    return arrays;
}
