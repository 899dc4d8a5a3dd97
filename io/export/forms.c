// Forms in standard ops. The cells of a site may differ in form, and a tensor op treats them all
// alike. So each cell is the sum of an affine part and of thresholds, of which one is zero.
#include "io/export/exporter.h"

enum { OUTER = TLU_MAX_INPUTS };

// A term or the outer function, in all of a site's forms.
typedef struct {
    TluExporter *exporter;
    TluArena *arena;
    const TluLoaded *loaded;
    int part;
} Part;

static const TluUnary *unary_of(const Part *self, uint32_t row) {
    const TluForm *form = &self->loaded->forms[row];
    return self->part == OUTER ? &form->outer : &form->terms[self->part];
}

// A constant that gives each cell the number of its form. `numbers` has `stride` for each form.
static const TluTensor *by_cell(const Part *self, TluType type, const int64_t *numbers,
                                size_t stride) {
    TluTensor *tensor = tlu_tensor_new(self->arena, type, &self->loaded->site->cell_shape);
    for (int64_t i = 0; i < tensor->count; i++) {
        int64_t number = numbers[self->loaded->rows[i] * stride];
        if (type == TLU_INT64)
            ((int64_t *)tensor->data)[i] = number;
        else
            tlu_field_values(tensor)[i] = (double)number;
    }
    return tlu_tensor_compact(self->arena, tensor);
}

// Div truncates, so the numerator is first lifted by `base` units to be at least 0.
enum { FIRST, LAST, MULTIPLIER, LIFTED_OFFSET, UNIT, BASE, LEAST, MOST, AFFINE_NUMBERS };

static void list_affine(const TluAffine *it, int64_t *numbers) {
    int64_t unit = INT64_C(1) << it->shift;
    int64_t lowest = it->multiplier * (it->multiplier < 0 ? it->inputs.hi : it->inputs.lo);
    int64_t base = (lowest + it->offset) >> it->shift;
    int64_t own[AFFINE_NUMBERS] = {
        it->inputs.lo, it->inputs.hi, it->multiplier, it->offset - base * unit,
        unit,          base,          it->outputs.lo, it->outputs.hi};
    memcpy(numbers, own, sizeof own);
}

// The product needs more bits than float64 has, but only float64 has Min and Max in every opset.
static const char *export_affine(const Part *self, const char *x) {
    static const char *const OPS[AFFINE_NUMBERS] = {"Max", "Min", "Mul", "Add",
                                                    "Div", "Add", "Max", "Min"};
    TluMaker *maker = self->exporter->maker;
    int64_t *numbers = tlu_new(self->arena, int64_t, (size_t)self->loaded->count * AFFINE_NUMBERS);
    for (size_t row = 0; row < self->loaded->count; row++) {
        const TluUnary *unary = unary_of(self, (uint32_t)row);
        list_affine(unary->kind == TLU_AFFINE ? &unary->affine : &(TluAffine){0},
                    numbers + row * AFFINE_NUMBERS);
    }
    for (int k = 0; k < AFFINE_NUMBERS; k++) {
        TluType type = k >= MULTIPLIER && k <= BASE ? TLU_INT64 : TLU_FLOAT64;
        x = k == MULTIPLIER || k == LEAST ? tlu_make_cast(maker, x, type) : x;
        x = TLU_MAKE(maker, OPS[k], x,
                     tlu_make_tensor(maker, by_cell(self, type, numbers + k, AFFINE_NUMBERS)));
    }
    return x;
}

// The runs of all the forms, end to end. Run 0 is that of the affine ones.
typedef struct {
    GArray *starts, *values;
    int64_t *first, *last, *origin; // for each form; if it is dense, x lies in run x - origin
    uint32_t most;                  // thresholds in one form
    bool is_dense;                  // each form's thresholds follow each other by 1
} Runs;

static Runs list_runs(const Part *self) {
    size_t count = self->loaded->count;
    Runs runs = {g_array_set_size(tlu_arena_array(self->arena, sizeof(int64_t)), 1),
                 g_array_set_size(tlu_arena_array(self->arena, sizeof(int64_t)), 1),
                 tlu_new(self->arena, int64_t, count),
                 tlu_new(self->arena, int64_t, count),
                 tlu_new(self->arena, int64_t, count),
                 .is_dense = true};
    for (uint32_t row = 0; row < count; row++) {
        const TluThresholds *steps = &unary_of(self, row)->steps;
        if (unary_of(self, row)->kind == TLU_AFFINE)
            continue;
        runs.first[row] = runs.values->len;
        runs.last[row] = runs.first[row] + steps->count;
        g_array_set_size(runs.starts, runs.starts->len + 1);
        g_array_append_vals(runs.starts, steps->thresholds, steps->count);
        g_array_append_vals(runs.values, steps->values, steps->count + 1);
        runs.most = MAX(runs.most, steps->count);
        if (steps->count) {
            runs.origin[row] = steps->thresholds[steps->count - 1] - runs.last[row];
            runs.is_dense &= steps->thresholds[0] - runs.origin[row] == runs.first[row] + 1;
        }
    }
    return runs;
}

// An initializer of the narrowest type.
static const char *make_pool(const Part *self, const GArray *list) {
    const int64_t *numbers = (const int64_t *)list->data;
    TluRange range = TLU_NO_RANGE;
    for (guint i = 0; i < list->len; i++)
        range = tlu_range_hull(range, (TluRange){numbers[i], numbers[i]});
    TluTensor *pool =
        tlu_tensor_new(self->arena, tlu_table_type(range), &(TluShape){1, {list->len}});
    size_t size = tlu_type_size(pool->type);
    for (int64_t i = 0; i < pool->count; i++)
        memcpy((char *)pool->data + (size_t)i * size, &numbers[i], size);
    return tlu_make_tensor(self->exporter->maker, pool);
}

static const char *gather(TluMaker *maker, const char *pool, const char *place) {
    return tlu_make_cast(maker,
                         TLU_MAKE(maker, "Gather", pool, tlu_make_cast(maker, place, TLU_INT64)),
                         TLU_FLOAT64);
}

// A binary search, in which every element takes the same number of steps.
static const char *find_run(const Part *self, const Runs *runs, const char *x) {
    TluMaker *maker = self->exporter->maker;
    const char *run = tlu_make_tensor(maker, by_cell(self, TLU_FLOAT64, runs->first, 1));
    const char *last = tlu_make_tensor(maker, by_cell(self, TLU_FLOAT64, runs->last, 1));
    if (runs->is_dense) {
        x = tlu_export_with(self->exporter, "Sub", x, by_cell(self, TLU_FLOAT64, runs->origin, 1),
                            0);
        return TLU_MAKE(maker, "Min", TLU_MAKE(maker, "Max", x, run), last);
    }
    const char *starts = make_pool(self, runs->starts);
    for (uint32_t leap = 1U << (g_bit_storage(runs->most) - 1); leap; leap /= 2) {
        const char *tried =
            TLU_MAKE(maker, "Min", tlu_export_by(self->exporter, "Add", run, leap), last);
        run = TLU_MAKE(maker, "Where", TLU_MAKE(maker, "Less", x, gather(maker, starts, tried)),
                       run, tried);
    }
    return run;
}

static const char *export_thresholds(const Part *self, const char *x) {
    Runs runs = list_runs(self);
    return gather(self->exporter->maker, make_pool(self, runs.values), find_run(self, &runs, x));
}

static const char *export_part(Part self, int part, const char *x) {
    uint32_t affine = 0;
    self.part = part;
    for (uint32_t row = 0; row < self.loaded->count; row++)
        affine += unary_of(&self, row)->kind == TLU_AFFINE;
    const char *line = affine ? export_affine(&self, x) : NULL;
    const char *steps = affine < self.loaded->count ? export_thresholds(&self, x) : NULL;
    return !line ? steps : !steps ? line : TLU_MAKE(self.exporter->maker, "Add", line, steps);
}

const char *tlu_export_forms(TluExporter *self, const TluLoaded *loaded,
                             const char *const *inputs) {
    Part site = {self, self->maker->arena, .loaded = loaded};
    if (loaded->site->program.inputs == 1)
        return export_part(site, OUTER, inputs[0]);
    const char *a = export_part(site, 0, inputs[0]), *b = export_part(site, 1, inputs[1]);
    return export_part(site, OUTER,
                       TLU_MAKE(self->maker, loaded->site->form == TLU_SUM ? "Add" : "Mul", a, b));
}
