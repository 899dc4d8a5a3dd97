// Applies a site's tables, forms or rebases, and checks each input against its cell's domain.
//
// tlu_loaded_apply says what the result is. The rest of this file only finds it faster. Its loops
// are compiled twice: for narrow blocks, which hold int32, and for wide ones, which hold float64.
#include "src/base/clones.h"
#include "src/exec/kernels.h"
#include "src/exec/shortcut.h"
#include "src/forms/loaded.h"

enum { NARROW_BLOCK = 2048, NARROW_BITS = 30 };

// It stands for a result that a shortcut is not sure of. A wide result that equals it is just found
// twice.
#define DOUBT INT32_MIN

typedef struct {
    double lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS]; // the domain
    union {
        TluShortcut shortcut;                // of a rebase, or of a form's outer function
        TluPlacing placings[TLU_MAX_INPUTS]; // of a table
    };
} Cell;

typedef struct {
    const TluSite *site;
    const Cell *cells;
    const TluLoaded *loaded; // NULL if it is untabled
    TluProgram function;     // if it is: the site's program, with its parameters as more inputs
    const TluTensor **params;
    bool is_narrow; // int32 holds its results, and each step of finding a place in a table
} Site;

// Elements of a block whose cells lie `step` apart, where that is 0 or 1.
typedef struct {
    int64_t cell, count;
    const void *x[TLU_MAX_INPUTS];
    void *out;
} Run;

TLU_INLINE double get(const void *block, int64_t i, bool is_narrow) {
    return is_narrow ? ((const int32_t *)block)[i] : ((const double *)block)[i];
}

TLU_INLINE int64_t get_int(const void *block, int64_t i, bool is_narrow) {
    return is_narrow ? ((const int32_t *)block)[i] : (int64_t)((const double *)block)[i];
}

TLU_INLINE void put_int(void *block, int64_t i, int64_t value, bool is_narrow) {
    if (is_narrow)
        ((int32_t *)block)[i] = (int32_t)value;
    else
        ((double *)block)[i] = (double)value;
}

static bool is_small(TluRange range) {
    return tlu_range_covers(tlu_range_of_bits(NARROW_BITS), range);
}

static void prepare_function(TluArena *arena, Site *self) {
    const TluSite *site = self->site;
    TluProgram program = site->program;
    TluInstruction *code = tlu_arena_copy(arena, program.code, program.length, sizeof *code);
    for (TluInstruction *it = code; it < code + program.length; it++)
        if (it->op == TLU_PARAM)
            *it = (TluInstruction){TLU_INPUT, it->precision,
                                   .operands = {program.inputs + it->operands[0]}};
    self->function = (TluProgram){code, program.length, program.inputs + program.params, 0};
    self->params = tlu_new(arena, const TluTensor *, program.params);
    for (uint32_t k = 0; k < program.params; k++) {
        TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &site->cell_shape);
        for (uint32_t cell = 0; cell < field->count; cell++)
            tlu_field_values(field)[cell] = tlu_site_params(site, cell)[k];
        self->params[k] = tlu_tensor_compact(arena, field);
    }
}

static Cell describe_cell(Site *self, uint32_t number) {
    const TluSite *site = self->site;
    Cell cell = {0};
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        cell.lo[k] = (double)site->cells[number].lo[k];
        cell.hi[k] = (double)site->cells[number].hi[k];
        if (!tlu_site_is_lookup(site))
            continue;
        TluPlacing it = cell.placings[k] = tlu_site_placing(site, number, k);
        self->is_narrow &= is_small((TluRange){it.lo, it.hi}) && it.shift < NARROW_BITS &&
                           is_small((TluRange){it.bias, it.bias});
    }
    if (site->rebases)
        cell.shortcut =
            tlu_shortcut_of_rebase(&site->rebases[number], MAX(-cell.lo[0], cell.hi[0]));
    return cell;
}

static const void *prepare(TluPreparing *at, GError **error) {
    Site *self = tlu_new(at->arena, Site, 1);
    const TluSite *site = self->site = tlu_plan_site(at->plan, (size_t)at->node->attributes[0]);
    if (at->is_untabled)
        prepare_function(at->arena, self);
    else if (!(self->loaded = tlu_site_load(at->arena, at->plan, at->store, site, error)))
        return NULL;
    const TluForm *forms = self->loaded ? self->loaded->forms : NULL;
    g_autofree TluShortcut *shortcuts = forms ? g_new(TluShortcut, self->loaded->count) : NULL;
    for (uint32_t row = 0; forms && row < self->loaded->count; row++)
        shortcuts[row] = tlu_shortcut_of_unary(&forms[row].outer);
    self->is_narrow = self->loaded && is_small(self->loaded->range);
    Cell *cells = tlu_arena_try_alloc(at->arena, site->cell_count, sizeof(Cell));
    for (uint32_t i = 0; cells && i < site->cell_count; i++) {
        cells[i] = describe_cell(self, i);
        if (forms)
            cells[i].shortcut = shortcuts[self->loaded->rows[i]];
    }
    self->cells = cells;
    at->range = self->loaded ? self->loaded->range : tlu_range_of_bits(64);
    return tlu_arena_check(at->arena, error) ? self : NULL;
}

TLU_INLINE bool is_outside(const Cell *cell, uint32_t input, double least, double most) {
    return (least < cell->lo[input]) | (most > cell->hi[input]);
}

TLU_INLINE bool has_outlier(const Site *self, Run run, int64_t step, bool is_narrow) {
    const Cell *cells = self->cells + run.cell;
    int64_t found = 0;
    for (uint32_t k = 0; k < self->site->program.inputs; k++) {
        int32_t least = INT32_MAX, most = INT32_MIN;
        bool takes_ends = is_narrow && !step;
        for (int64_t i = 0; takes_ends && i < run.count; i++) {
            least = MIN(least, ((const int32_t *)run.x[k])[i]);
            most = MAX(most, ((const int32_t *)run.x[k])[i]);
        }
        found |= takes_ends && is_outside(cells, k, least, most);
        for (int64_t i = 0; !takes_ends && i < run.count; i++) {
            double x = get(run.x[k], i, is_narrow);
            found |= is_outside(&cells[i * step], k, x, x) ? -1 : 0;
        }
    }
    return found;
}

// Returns whether it was sure of all.
TLU_INLINE bool take_shortcuts(const Cell *cells, int64_t step, const void *x, bool is_x_narrow,
                               Run run, bool is_narrow) {
    const TluShortcut first = cells->shortcut;
    int32_t *restrict narrow = run.out, least = 0;
    double *restrict wide = run.out;
    for (int64_t i = 0; i < run.count; i++) {
        double y =
            tlu_shortcut_apply(step ? cells[i].shortcut : first, get(x, i, is_x_narrow), DOUBT);
        if (is_narrow)
            narrow[i] = (int32_t)y;
        else
            wide[i] = y;
    }
    for (int64_t i = 0; i < run.count; i++) // GCC would not vectorise this as part of the above
        least = is_narrow ? MIN(least, narrow[i]) : least | (wide[i] == DOUBT ? DOUBT : 0);
    return least != DOUBT;
}

// All the searches take their steps together and have no branch, so that their loads overlap.
static void apply_unary(const TluUnary *unary, int64_t *x, int64_t count) {
    const TluThresholds steps = unary->steps;
    uint32_t reached[NARROW_BLOCK];
    if (unary->kind == TLU_AFFINE || !steps.count) {
        for (int64_t i = 0; i < count; i++)
            x[i] = tlu_unary_apply(unary, x[i], &(uint32_t){0});
        return;
    }
    int64_t before = steps.thresholds[0] - 1, last = steps.count;
    if (steps.thresholds[last - 1] == before + last) { // each input is a threshold
        for (int64_t i = 0; i < count; i++)
            x[i] = steps.values[CLAMP(x[i] - before, 0, last)];
        return;
    }
    memset(reached, 0, (size_t)count * sizeof *reached);
    for (uint32_t left = steps.count, half; (half = left / 2); left -= half)
        for (int64_t i = 0; i < count; i++)
            reached[i] += half & -(uint32_t)(steps.thresholds[reached[i] + half] <= x[i]);
    for (int64_t i = 0; i < count; i++)
        x[i] = steps.values[reached[i] + (steps.thresholds[reached[i]] <= x[i])];
}

// Finds the results that a shortcut has left in doubt, or else all of them.
TLU_INLINE void apply_exactly(const Site *self, Run run, int64_t step, bool is_narrow,
                              bool finds_all) {
    for (int64_t i = 0; i < run.count; i++) {
        if (!finds_all && get_int(run.out, i, is_narrow) != DOUBT)
            continue;
        int64_t inputs[] = {get_int(run.x[0], i, is_narrow), get_int(run.x[1], i, is_narrow)};
        put_int(run.out, i, tlu_loaded_apply(self->loaded, (uint32_t)(run.cell + i * step), inputs),
                is_narrow);
    }
}

// For one cell, if it is a join or has no shortcut. What a join's terms combine to is below 2^53.
TLU_INLINE void apply_form(const Site *self, Run run, bool is_narrow) {
    const TluForm *form = &self->loaded->forms[self->loaded->rows[run.cell]];
    const Cell *cell = &self->cells[run.cell];
    int64_t x[TLU_MAX_INPUTS][NARROW_BLOCK];
    double joined[NARROW_BLOCK];
    bool is_join = tlu_form_is_join(form->kind);
    for (int k = 0; k <= is_join; k++) {
        for (int64_t i = 0; i < run.count; i++)
            x[k][i] = get_int(run.x[k], i, is_narrow);
        if (is_join)
            apply_unary(&form->terms[k], x[k], run.count);
    }
    for (int64_t i = 0; is_join && i < run.count; i++)
        joined[i] = (double)(x[0][i] = tlu_form_combine(form->kind, x[0][i], x[1][i]));
    if (is_join && tlu_shortcut_is_useful(&cell->shortcut)) {
        if (!take_shortcuts(cell, 0, joined, false, run, is_narrow))
            apply_exactly(self, run, 0, is_narrow, false);
        return;
    }
    apply_unary(&form->outer, x[0], run.count);
    for (int64_t i = 0; i < run.count; i++)
        put_int(run.out, i, x[0][i], is_narrow);
}

// Appends each input's place along its axis to the entries.
TLU_INLINE void add_places(const Cell *cells, int64_t step, uint32_t input, int bits, Run run,
                           bool is_narrow, int32_t *restrict entries) {
    const TluPlacing first = cells->placings[input];
    const int32_t lo = (int32_t)first.lo, hi = (int32_t)first.hi, bias = (int32_t)first.bias;
    const int32_t shift = (int32_t)first.shift, *x = run.x[input];
    for (int64_t i = 0; i < run.count; i++) {
        int32_t place = is_narrow && !step ? (MIN(MAX(x[i], lo), hi) - lo + bias) >> shift
                                           : (int32_t)tlu_place_of(cells[i * step].placings[input],
                                                                   get_int(x, i, is_narrow));
        entries[i] = input ? entries[i] << bits | place : place;
    }
}

#define LOOK_UP(label, Entry)                                                                      \
    label:                                                                                         \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < run.count; i++)                                \
        put_int(run.out, i, ((const Entry *)data)[(step ? rows[i] * size : start) + entries[i]],   \
                is_narrow);                                                                        \
    break;

TLU_INLINE void apply_tables(const Site *self, Run run, int64_t step, bool is_narrow) {
    const uint32_t *rows = self->loaded->rows + run.cell;
    const void *data = self->loaded->values->data;
    int64_t size = self->loaded->entries, start = *rows * size;
    int32_t entries[NARROW_BLOCK];
    add_places(self->cells + run.cell, step, 0, 0, run, is_narrow, entries);
    if (self->site->program.inputs > 1)
        add_places(self->cells + run.cell, step, 1, self->site->inputs[1].rule.bits, run, is_narrow,
                   entries);
    switch (self->loaded->values->type) {
        LOOK_UP(case TLU_INT8, int8_t)
        LOOK_UP(case TLU_UINT8, uint8_t)
        LOOK_UP(case TLU_INT16, int16_t)
        LOOK_UP(case TLU_UINT16, uint16_t)
        LOOK_UP(case TLU_INT32, int32_t)
        LOOK_UP(case TLU_UINT32, uint32_t)
        LOOK_UP(default, int64_t)
    }
}

TLU_INLINE void find_results(const Site *self, Run run, int64_t step, bool is_narrow) {
    const Cell *cells = self->cells + run.cell;
    bool is_join = self->site->program.inputs > 1;
    if (self->loaded->values)
        apply_tables(self, run, step, is_narrow);
    else if (self->loaded->forms && !step && (is_join || !tlu_shortcut_is_useful(&cells->shortcut)))
        apply_form(self, run, is_narrow);
    else if (is_join || !take_shortcuts(cells, step, run.x[0], is_narrow, run, is_narrow))
        apply_exactly(self, run, step, is_narrow, is_join);
}

// Returns whether an input lies outside its domain, where the shortcut of a rebase need not hold.
// That is checked second, since the inputs are then in the cache.
TLU_INLINE bool apply_run(const Site *self, Run run, int64_t step, bool is_narrow) {
    if (self->loaded)
        find_results(self, run, step, is_narrow);
    bool strays = has_outlier(self, run, step, is_narrow);
    if (strays && self->loaded && self->site->rebases)
        apply_exactly(self, run, step, is_narrow, true);
    return strays;
}

TLU_VECTORISED static bool apply(const Site *self, const Run *run, int64_t step, bool is_narrow) {
    if (is_narrow)
        return step ? apply_run(self, *run, 1, true) : apply_run(self, *run, 0, true);
    return step ? apply_run(self, *run, 1, false) : apply_run(self, *run, 0, false);
}

// `block.cell` is not set. The block starts at the element `first`.
static void apply_block(const Site *self, TluStream *cells, Run block, int64_t first,
                        bool is_narrow, TluEvaluating *at) {
    int64_t step = cells->walk.step[0], size = is_narrow ? sizeof(int32_t) : sizeof(double);
    for (int64_t done = 0; done < block.count;) {
        Run run = {
            .x = {(const char *)block.x[0] + done * size, (const char *)block.x[1] + done * size},
            (char *)block.out + done * size};
        run.count = tlu_stream_take(cells, block.count - done, &run.cell);
        bool strays = apply(self, &run, step, is_narrow);
        for (int64_t i = 0; strays && i < run.count && !at->outlier.node; i++)
            for (uint32_t k = 0; k < self->site->program.inputs; k++) {
                const Cell *cell = &self->cells[run.cell + i * step];
                double x = get(run.x[k], i, is_narrow);
                if (is_outside(cell, k, x, x))
                    at->outlier =
                        (TluOutlier){at->node, k, first + done + i, x, cell->lo[k], cell->hi[k]};
            }
        done += run.count;
    }
}

#define FOR_EACH_NARROW(DO)                                                                        \
    DO(TLU_INT8, int8_t)                                                                           \
    DO(TLU_UINT8, uint8_t) DO(TLU_INT16, int16_t) DO(TLU_UINT16, uint16_t) DO(TLU_INT32, int32_t)

#define IS_NARROW(type, Stored) case type:

// A constant may be unaligned.
static bool reads_narrow(const TluEvaluating *at, uint32_t operand) {
    const TluTensor *tensor = at->operands[operand];
    switch (tensor->type) {
        FOR_EACH_NARROW(IS_NARROW)
        return tensor->count == at->result->count && !at->node->operands[operand]->tensor;
    default: return false;
    }
}

#define WIDEN(type, Stored)                                                                        \
    case type:                                                                                     \
        for (int64_t i = 0; i < count; i++)                                                        \
            block[i] = (int32_t)((const Stored *)data)[first + i];                                 \
        break;

#define NARROW(type, Stored)                                                                       \
    case type:                                                                                     \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((Stored *)data)[first + i] = (Stored)block[i];                                        \
        break;

TLU_VECTORISED static const int32_t *widen(TluType type, const void *data, int64_t first,
                                           int64_t count, int32_t *restrict block) {
    if (type == TLU_INT32)
        return (const int32_t *)data + first;
    switch (type) {
        FOR_EACH_NARROW(WIDEN)
    default: break;
    }
    return block;
}

TLU_VECTORISED static void store(const int32_t *block, int64_t first, int64_t count, TluType type,
                                 void *restrict data) {
    switch (type) {
        FOR_EACH_NARROW(NARROW)
    default: break;
    }
}

static void evaluate_narrow(const Site *self, TluStream *cells, TluEvaluating *at) {
    _Alignas(64) int32_t in[TLU_MAX_INPUTS][NARROW_BLOCK], out[NARROW_BLOCK];
    for (int64_t first = at->first; first < at->end; first += NARROW_BLOCK) {
        Run block = {.count = MIN(NARROW_BLOCK, at->end - first), .out = out};
        for (uint32_t k = 0; k < at->node->operand_count; k++)
            block.x[1] = block.x[k] =
                widen(at->operands[k]->type, at->operands[k]->data, first, block.count, in[k]);
        apply_block(self, cells, block, first, true, at);
        store(out, first, block.count, at->result->type, at->result->data);
    }
}

static bool compute_function(const Site *self, const TluEvaluating *at, GError **error) {
    uint32_t inputs = at->node->operand_count, count = self->function.inputs;
    const TluTensor **operands = tlu_new(at->arena, const TluTensor *, count);
    for (uint32_t k = 0; k < count; k++)
        operands[k] = k < inputs ? at->operands[k] : self->params[k - inputs];
    TluBlocks *blocks = tlu_blocks_new(at->arena, operands, count, at->result, at->first, at->end);
    return tlu_blocks_compute(blocks, at->kernel, &self->function) ||
           tlu_blocks_check(blocks, error);
}

static bool evaluate(const void *prepared, TluEvaluating *at, GError **error) {
    const Site *self = prepared;
    uint32_t last = at->node->operand_count - 1;
    TluStream cells;
    tlu_stream_start(&cells, &at->result->shape, &self->site->cell_shape, at->first);
    if (self->is_narrow && reads_narrow(at, 0) && reads_narrow(at, last)) {
        evaluate_narrow(self, &cells, at);
        return true;
    }
    TluBlocks *it = tlu_evaluating_blocks(at);
    while (tlu_blocks_next(it))
        apply_block(self, &cells, (Run){0, it->count, {it->in[0], it->in[last]}, it->out},
                    it->first, false, at);
    return self->loaded ? tlu_blocks_check(it, error) : compute_function(self, at, error);
}

const TluOpKernel TLU_SITE_KERNEL = {prepare, evaluate};
