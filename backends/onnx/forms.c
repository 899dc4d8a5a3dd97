// Forms in standard ops. The cells of a site may differ in form, and a tensor op treats them all
// alike. So each cell is the sum of an affine part and of thresholds, of which one is zero.
// The arithmetic is in int64, but only float64 has Min and Max in every opset.
#include "backends/arrays.h"
#include "backends/onnx/exporter.h"

// The words of the two kinds of rule, and of a list in the second.
enum { KIND, FIRST, LAST, MULTIPLIER, OFFSET, SHIFT, LEAST, MOST };
enum { COUNT = 1, THRESHOLDS = 2, VALUES = 5 };
enum { LIST_FIRST, LIST_STEP, LIST_START };

// A term or the outer function of a site, in the cells where it is of one kind.
typedef struct {
    TluExporter *exporter;
    TluMaker *maker;
    const TluLoaded *loaded;
    const TluFormArrays *arrays;
    const char *heights;
    uint32_t part;
    TluFormKind kind;
} Part;

// NULL if that form's rule is of the other kind.
static const int64_t *rule_of(const Part *self, uint32_t row) {
    const TluTensor *rules = self->arrays->rules;
    const int64_t *rule =
        (const int64_t *)rules->data + row * rules->shape.dims[1] + self->part * TLU_RULE_WORDS;
    return rules->data && rule[KIND] == self->kind ? rule : NULL;
}

// A number that follows from a rule's words, the first of which is at `word`.
typedef int64_t (*Number)(const int64_t *rule, int word);

static int64_t as_it_is(const int64_t *rule, int word) {
    return rule[word];
}

// A constant that gives each cell the number, and those of the other kind `otherwise`.
static const TluTensor *by_cell(const Part *self, TluType type, Number number, int word,
                                int64_t otherwise) {
    TluTensor *tensor = tlu_tensor_new(self->maker->arena, type, &self->loaded->site->cell_shape);
    for (int64_t i = 0; i < tensor->count; i++) {
        const int64_t *rule = rule_of(self, self->loaded->rows[i]);
        int64_t value = rule ? number(rule, word) : otherwise;
        if (type == TLU_INT64)
            ((int64_t *)tensor->data)[i] = value;
        else
            tlu_field_values(tensor)[i] = (double)value;
    }
    return tlu_tensor_compact(self->maker->arena, tensor);
}

static bool is_zero(const TluTensor *constant) {
    return constant->count == 1 && !tlu_tensor_get_int(constant, 0);
}

static const char *with(const Part *self, const char *op, const char *x, Number number, int word) {
    TluType type = g_str_equal(op, "Min") || g_str_equal(op, "Max") ? TLU_FLOAT64 : TLU_INT64;
    const TluTensor *constant = by_cell(self, type, number, word, g_str_equal(op, "Div"));
    return g_str_equal(op, "Add") && is_zero(constant)
               ? x
               : TLU_MAKE(self->maker, op, x, tlu_export_constant(self->exporter, constant));
}

static int64_t unit_of(const int64_t *rule, int word) {
    return INT64_C(1) << rule[word];
}

// Div truncates, so the numerator is first lifted by this many units, to be at least 0.
static int64_t base_of(const int64_t *rule, int word) {
    return (rule[MULTIPLIER] * rule[rule[MULTIPLIER] < 0 ? LAST : FIRST] + rule[word]) >>
           rule[SHIFT];
}

static int64_t lifted(const int64_t *rule, int word) {
    return rule[word] - base_of(rule, word) * unit_of(rule, SHIFT);
}

static const char *export_affine(const Part *self, const char *x) {
    x = with(self, "Min", with(self, "Max", x, as_it_is, FIRST), as_it_is, LAST);
    x = with(self, "Mul", tlu_make_cast(self->maker, x, TLU_INT64), as_it_is, MULTIPLIER);
    x = with(self, "Div", with(self, "Add", x, lifted, OFFSET), unit_of, SHIFT);
    x = tlu_make_cast(self->maker, with(self, "Add", x, base_of, OFFSET), TLU_FLOAT64);
    return with(self, "Min", with(self, "Max", x, as_it_is, LEAST), as_it_is, MOST);
}

static int64_t has_heights(const int64_t *rule, int list) {
    return rule[list + LIST_START] >= 0;
}

static int64_t start_of(const int64_t *rule, int list) {
    return MAX(rule[list + LIST_START], 0);
}

// Number i of each cell's list. One that has no heights reads the pool's first, and drops it.
static const char *list_at(const Part *self, int list, const char *i) {
    TluMaker *maker = self->maker;
    const char *number = with(self, "Add", with(self, "Mul", i, as_it_is, list + LIST_STEP),
                              as_it_is, list + LIST_FIRST);
    const TluTensor *has = by_cell(self, TLU_INT64, has_heights, list, 0);
    if (is_zero(has))
        return number;
    const char *switches = has->count > 1 ? tlu_export_constant(self->exporter, has) : NULL;
    i = with(self, "Add", switches ? TLU_MAKE(maker, "Mul", i, switches) : i, start_of, list);
    const char *height =
        tlu_make_cast(maker, TLU_MAKE(maker, "Gather", self->heights, i), TLU_INT64);
    return TLU_MAKE(maker, "Add", number,
                    switches ? TLU_MAKE(maker, "Mul", height, switches) : height);
}

// Whether its thresholds do not simply follow each other by 1, as those of a term mostly do.
static int64_t needs_search(const int64_t *rule, int list) {
    return rule[COUNT] > 1 && (has_heights(rule, list) || rule[list + LIST_STEP] != 1);
}

static int64_t before_first(const int64_t *rule, int list) {
    return rule[list + LIST_FIRST] - 1;
}

static const char *count_dense(const Part *self, const char *x) {
    TluMaker *maker = self->maker;
    x = TLU_MAKE(maker, "Sub", x,
                 tlu_export_constant(self->exporter,
                                     by_cell(self, TLU_FLOAT64, before_first, THRESHOLDS, 0)));
    x = TLU_MAKE(maker, "Max", x, tlu_make_number(maker, TLU_FLOAT64, 0));
    return tlu_make_cast(maker, with(self, "Min", x, as_it_is, COUNT), TLU_INT64);
}

// A binary search, in which every element takes the same number of steps.
static const char *count_reached(const Part *self, const char *x) {
    TluMaker *maker = self->maker;
    const TluTensor *counts = by_cell(self, TLU_INT64, as_it_is, COUNT, 0);
    const char *count = tlu_export_constant(self->exporter, counts),
               *one = tlu_make_number(maker, TLU_INT64, 1);
    const char *reached = tlu_make_number(maker, TLU_INT64, 0);
    gulong most = 0;
    for (int64_t i = 0; i < counts->count; i++)
        most = MAX(most, (gulong)tlu_tensor_get_int(counts, i));
    x = tlu_make_cast(maker, x, TLU_INT64);
    for (uint32_t leap = 1U << (g_bit_storage(most) - 1); leap; leap /= 2) {
        const char *tried =
            TLU_MAKE(maker, "Add", reached, tlu_make_number(maker, TLU_INT64, leap));
        tried = TLU_MAKE(maker, "Where", TLU_MAKE(maker, "Less", tried, count), tried, count);
        const char *threshold = list_at(self, THRESHOLDS, TLU_MAKE(maker, "Sub", tried, one));
        reached = TLU_MAKE(maker, "Where", TLU_MAKE(maker, "Less", x, threshold), reached, tried);
    }
    return reached;
}

static const char *export_thresholds(const Part *self, const char *x) {
    bool is_dense = is_zero(by_cell(self, TLU_INT64, needs_search, THRESHOLDS, 0));
    const char *reached = (is_dense ? count_dense : count_reached)(self, x);
    return tlu_make_cast(self->maker, list_at(self, VALUES, reached), TLU_FLOAT64);
}

static const char *export_part(Part self, uint32_t part, const char *x) {
    const char *sum = NULL;
    self.part = part;
    for (self.kind = TLU_AFFINE; self.kind <= TLU_THRESHOLDS; self.kind++) {
        if (is_zero(by_cell(&self, TLU_INT64, as_it_is, KIND, 0)))
            continue;
        const char *own = (self.kind == TLU_AFFINE ? export_affine : export_thresholds)(&self, x);
        sum = sum ? TLU_MAKE(self.maker, "Add", sum, own) : own;
    }
    return sum;
}

// Written out, 16-bit thresholds take a megabyte for each cell. Only their heights outlive this.
const char *tlu_export_forms(TluExporter *self, const TluSite *site, const char *const *inputs) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluLoaded *loaded =
        tlu_site_load(scratch, self->plan, self->store, site, tlu_export_error(self));
    TluFormArrays arrays =
        loaded ? tlu_form_arrays(self->maker->arena, loaded) : (TluFormArrays){0};
    if (!loaded || !tlu_arena_check(self->maker->arena, tlu_export_error(self)))
        return "";
    Part whole = {self, self->maker, loaded, &arrays,
                  .heights = tlu_make_tensor(self->maker, arrays.heights)};
    if (site->program.inputs == 1)
        return export_part(whole, 0, inputs[0]);
    const char *a = export_part(whole, 0, inputs[0]), *b = export_part(whole, 1, inputs[1]);
    return export_part(whole, 2,
                       TLU_MAKE(self->maker, site->form == TLU_SUM ? "Add" : "Mul", a, b));
}
