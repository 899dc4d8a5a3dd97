#include "verify/witness/slopes.h"

#include "src/base/clones.h"
#include "src/forms/loaded.h"

// How one cell changes with one input.
typedef struct {
    double mean;        // slope, in the part of its domain where it changes
    double half_step;   // of a secant
    double lo, hi;      // its domain
    double least, most; // its results
} Slope;

struct TluSiteSlopes {
    const TluShape *cell_shape;
    Slope *cells[TLU_MAX_INPUTS];
    bool is_plane; // each cell is near to a plane that is clamped, so that it needs no secant
};

typedef struct {
    const TluLoaded *loaded;
    uint32_t number;
    int64_t x[TLU_MAX_INPUTS];
} Cell;

static int64_t value_at(Cell cell, uint32_t input, int64_t x) {
    cell.x[input] = x;
    return tlu_loaded_apply(cell.loaded, cell.number, cell.x);
}

// Where the function stops having its value at `from`, if it is monotone on the way to `to`.
static int64_t end_of_flat(Cell cell, uint32_t input, int64_t from, int64_t to) {
    int64_t value = value_at(cell, input, from);
    while (tlu_distance(from, to) > 1) {
        int64_t middle = from + (to - from) / 2;
        *(value_at(cell, input, middle) == value ? &from : &to) = middle;
    }
    return from;
}

// The part of the domain in which the function changes along one input.
static TluRange find_window(Cell cell, uint32_t input) {
    TluRange domain = tlu_cell_domain(&cell.loaded->site->cells[cell.number], input);
    if (value_at(cell, input, domain.lo) == value_at(cell, input, domain.hi))
        return domain;
    return (TluRange){end_of_flat(cell, input, domain.lo, domain.hi),
                      end_of_flat(cell, input, domain.hi, domain.lo)};
}

// The mean slope is 0 if its sign depends on the other input, as in a product.
static double mean_slope(Cell cell, uint32_t input, TluRange window) {
    const TluSite *site = cell.loaded->site;
    double rise = (double)(value_at(cell, input, window.hi) - value_at(cell, input, window.lo));
    for (int end = 0; site->program.inputs > 1 && end < 2; end++) {
        cell.x[!input] = (end ? site->cells[cell.number].hi : site->cells[cell.number].lo)[!input];
        if (rise * (double)(value_at(cell, input, window.hi) - value_at(cell, input, window.lo)) <
            0)
            return 0;
    }
    return rise / (double)MAX(window.hi - window.lo, 1);
}

static bool is_near_plane(Cell cell, const TluRange *windows, const double *slopes) {
    enum { POINTS = 5 };
    const TluSite *site = cell.loaded->site;
    TluRange output = site->cells[cell.number].output;

    double centre = (double)value_at(cell, 0, cell.x[0]),
           tolerance = 1 + (double)(output.hi - output.lo) / 32;
    for (int point = 0; point < (site->program.inputs > 1 ? POINTS * POINTS : POINTS); point++) {
        Cell moved = cell;
        double y = centre;
        for (uint32_t k = 0, place = (uint32_t)point; k < site->program.inputs;
             k++, place /= POINTS) {
            moved.x[k] =
                windows[k].lo + (windows[k].hi - windows[k].lo) * (place % POINTS) / (POINTS - 1);
            y += slopes[k] * (double)(moved.x[k] - cell.x[k]);
        }
        y = CLAMP(y, (double)output.lo, (double)output.hi);
        if (fabs(y - (double)value_at(moved, 0, moved.x[0])) > tolerance)
            return false;
    }
    return true;
}

// Each input is measured with the other in the middle of its window, so a join takes two rounds.
static void describe_cell(TluSiteSlopes *self, Cell cell) {
    const TluSite *site = cell.loaded->site;
    const TluCell *own = &site->cells[cell.number];
    uint32_t inputs = site->program.inputs;
    TluRange windows[TLU_MAX_INPUTS] = {0};
    double means[TLU_MAX_INPUTS] = {0};
    cell.x[1] = own->lo[1] + (own->hi[1] - own->lo[1]) / 2;
    for (uint32_t round = 0; round < inputs * inputs; round++) {
        uint32_t k = round % TLU_MAX_INPUTS;
        windows[k] = find_window(cell, k);
        means[k] = mean_slope(cell, k, windows[k]);
        cell.x[k] = windows[k].lo + (windows[k].hi - windows[k].lo) / 2;
        double step = (double)tlu_range_size(windows[k]) / (double)tlu_range_size(own->output);
        self->cells[k][cell.number] =
            (Slope){means[k],           ceil(3 * step),         (double)own->lo[k],
                    (double)own->hi[k], (double)own->output.lo, (double)own->output.hi};
    }
    self->is_plane = self->is_plane && is_near_plane(cell, windows, means);
}

const TluSiteSlopes *tlu_site_slopes_new(TluArena *arena, const TluExecution *execution,
                                         const TluNetNode *node, GError **error) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluSite *site = tlu_plan_site(execution->plan, (size_t)node->attributes[0]);
    const TluLoaded *loaded =
        tlu_site_load(scratch, execution->plan, execution->store, site, error);
    TluSiteSlopes self = {&site->cell_shape, .is_plane = true};
    for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
        self.cells[k] = tlu_arena_try_alloc(arena, k < site->program.inputs ? site->cell_count : 1,
                                            sizeof(Slope));
    if (!loaded || !tlu_arena_check(arena, error))
        return NULL;
    for (uint32_t i = 0; i < site->cell_count; i++)
        describe_cell(&self, (Cell){loaded, .number = i});
    return tlu_arena_copy(arena, &self, 1, sizeof self);
}

const TluTensor **tlu_step_operands(const TluBackStep *at) {
    const TluTensor **operands = tlu_new(at->arena, const TluTensor *, at->node->operand_count);
    for (uint32_t k = 0; k < at->node->operand_count; k++)
        operands[k] = at->node->operands[k] ? at->values[at->node->operands[k]->id] : NULL;
    return operands;
}

static TluField *field_like(const TluBackStep *at) {
    return tlu_tensor_new(at->arena, TLU_FLOAT64, &at->node->shape);
}

#define BLOCKS(at, result, ...)                                                                    \
    blocks_of(at, result, (const TluTensor *[]){__VA_ARGS__},                                      \
              sizeof((const TluTensor *[]){__VA_ARGS__}) / sizeof(TluTensor *))

static TluBlocks *blocks_of(const TluBackStep *at, TluField *result,
                            const TluTensor *const *operands, uint32_t count) {
    operands = tlu_arena_copy(at->arena, operands, count, sizeof *operands);
    return tlu_blocks_new(at->arena, operands, count, result, 0, result->count);
}

// The slope between two values of the operand, in the place of `above`. Where the function has no
// value at one of them, the secant starts from the operand's own value.
static bool find_secant(const TluBackStep *at, const TluField *below, TluField *above,
                        GError **error) {
    const TluTensor **operands = tlu_step_operands(at), *x = operands[at->operand];
    TluField *ends[] = {field_like(at), field_like(at)};
    for (int end = 0; end < 2; end++) {
        operands[at->operand] = end ? above : below;
        if (!tlu_arena_check(at->arena, error) ||
            !tlu_executor_apply(at->executor, at->node, operands, ends[end], error))
            return false;
    }
    TluBlocks *it = BLOCKS(at, above, below, above, ends[0], ends[1], x, at->values[at->node->id]);
    while (tlu_blocks_next(it))
        for (int64_t i = 0; i < it->count; i++) {
            bool has_low = fabs(it->in[2][i]) < INFINITY, has_high = fabs(it->in[3][i]) < INFINITY;
            double run = it->in[has_high ? 1 : 4][i] - it->in[has_low ? 0 : 4][i];
            double slope = (it->in[has_high ? 3 : 5][i] - it->in[has_low ? 2 : 5][i]) / run;
            it->out[i] = fabs(slope) < INFINITY ? slope : 0;
        }
    return true;
}

static const TluField *site_secant(const TluSiteSlopes *slopes, const TluBackStep *at,
                                   GError **error) {
    TluField *ends[] = {field_like(at), field_like(at)};
    TluStream cells;
    tlu_stream_start(&cells, &at->node->shape, slopes->cell_shape, 0);
    TluBlocks *it = BLOCKS(at, ends[0], at->values[at->node->operands[at->operand]->id]);
    while (tlu_arena_check(at->arena, NULL) && tlu_blocks_next(it))
        for (int64_t i = 0, first, end; i < it->count;) {
            end = i + tlu_stream_take(&cells, it->count - i, &first);
            for (const Slope *cell = slopes->cells[at->operand] + first; i < end;
                 i++, cell += cells.walk.step[0]) {
                double x = it->in[0][i], half = cell->half_step + floor(fabs(x) / 64);
                it->out[i] = CLAMP(x - half, cell->lo, cell->hi);
                tlu_field_values(ends[1])[it->first + i] = CLAMP(x + half, cell->lo, cell->hi);
            }
        }
    return find_secant(at, ends[0], ends[1], error) ? ends[1] : NULL;
}

// Elements whose cells lie `step` apart. `secant` is NULL for a plane.
typedef struct {
    const Slope *cells;
    int64_t count;
    const double *gradient, *y, *secant;
    double leak;
} Run;

TLU_INLINE void pass_run(Run run, int64_t step, double *restrict terms) {
    for (int64_t i = 0; !run.secant && i < run.count; i++) {
        const Slope *cell = &run.cells[i * step];
        bool is_flat = (run.y[i] <= cell->least) | (run.y[i] >= cell->most);
        terms[i] = run.gradient[i] * cell->mean * (is_flat ? run.leak : 1);
    }
    for (int64_t i = 0; run.secant && i < run.count; i++)
        terms[i] = run.gradient[i] *
                   (run.secant[i] == 0 ? run.leak * run.cells[i * step].mean : run.secant[i]);
}

TLU_VECTORISED static void pass_block(const Slope *slopes, TluStream *cells, Run block,
                                      double *terms) {
    for (int64_t done = 0, first; done < block.count;) {
        Run run = {NULL,
                   tlu_stream_take(cells, block.count - done, &first),
                   block.gradient + done,
                   block.y + done,
                   block.secant ? block.secant + done : NULL,
                   block.leak};
        run.cells = slopes + first;
        if (cells->walk.step[0])
            pass_run(run, 1, terms + done);
        else
            pass_run(run, 0, terms + done);
        done += run.count;
    }
}

bool tlu_back_through_site(const TluSiteSlopes *slopes, const TluBackStep *at, GError **error) {
    const TluField *secant = slopes->is_plane ? NULL : site_secant(slopes, at, error);
    if (!secant && !slopes->is_plane)
        return false;
    TluAdder adder = tlu_adder_start(at->sum, &at->node->shape);
    TluStream cells;
    tlu_stream_start(&cells, &at->node->shape, slopes->cell_shape, 0);
    for (int64_t first = 0; first < at->gradient->count; first += TLU_BLOCK) {
        double y[TLU_BLOCK], terms[TLU_BLOCK];
        Run block = {NULL,
                     MIN(TLU_BLOCK, at->gradient->count - first),
                     tlu_field_values(at->gradient) + first,
                     y,
                     secant ? tlu_field_values(secant) + first : NULL,
                     at->leak};
        tlu_tensor_read(at->values[at->node->id], first, 1, block.count, y);
        pass_block(slopes->cells[at->operand], &cells, block, terms);
        tlu_adder_add(&adder, terms, block.count, 1);
    }
    return true;
}

// The geometric mean of the magnitudes, roughly, so that a mask's huge numbers do not rule it.
static double typical_size(const TluTensor *tensor) {
    enum { SAMPLES = 256 };
    int64_t exponents = 0, count = 0;
    for (int64_t i = 0; i < tensor->count; i += (tensor->count / SAMPLES) | 1) {
        double x = tlu_tensor_get(tensor, i);
        count += isnormal(x) != 0;
        exponents += isnormal(x) ? ilogb(x) : 0;
    }
    return ldexp(1, (int)(exponents / MAX(count, 1)));
}

// A secant that reaches this share of each element's size to either side.
static const TluField *program_secant(const TluBackStep *at, double share, GError **error) {
    const TluNetNode *operand = at->node->operands[at->operand];
    const TluTensor *x = at->values[operand->id];
    double typical = typical_size(x);
    bool is_whole = !tlu_type_is_float(operand->type);
    TluField *ends[] = {field_like(at), field_like(at)};
    for (int end = 0; end < 2; end++)
        for (TluBlocks *it = BLOCKS(at, ends[end], x); tlu_blocks_next(it);)
            for (int64_t i = 0; i < it->count; i++) {
                double half = share * (fabs(it->in[0][i]) + typical);
                double moved = it->in[0][i] + (end ? 1 : -1) * (is_whole ? ceil(half) : half);
                it->out[i] = is_whole ? moved : tlu_round(moved, tlu_type_precision(operand->type));
            }
    return find_secant(at, ends[0], ends[1], error) ? ends[1] : NULL;
}

// A program's scale is not known, so where it seems flat the secant is made wider.
bool tlu_back_through_program(const TluBackStep *at, GError **error) {
    enum { WIDTHS = 3, WIDENING = 16 };
    TluField *terms = field_like(at);
    for (int width = 0, has_flats = true; width < WIDTHS && has_flats; width++) {
        const TluField *secant = program_secant(at, pow(WIDENING, width) / WIDENING, error);
        if (!secant)
            return false;
        has_flats = false;
        for (TluBlocks *it = BLOCKS(at, terms, terms, at->gradient, secant); tlu_blocks_next(it);)
            for (int64_t i = 0; i < it->count; i++) {
                it->out[i] = it->in[0][i] != 0
                                 ? it->in[0][i]
                                 : it->in[1][i] * it->in[2][i] * (width ? at->leak : 1);
                has_flats |= it->out[i] == 0 && it->in[1][i] != 0 && at->leak > 0;
            }
    }
    tlu_sum_add(at->sum, terms, 1);
    return true;
}
