#include "backends/ezkl/printer.h"
#include "src/ops/op.h"

typedef struct {
    const char *op;
    TluEzklCells each; // for an element of the result, with room for raising its operands' scales
} Cost;

// Measured from the settings that ezkl writes. An op that is not listed takes one cell, or none.
static const Cost COSTS[] = {
    {"Abs", {5, 1}},   {"Add", {2, 0}},          {"And", {5, 0}},   {"Concat", {1, 0}},
    {"Equal", {6, 0}}, {"Greater", {18, 1}},     {"Less", {18, 1}}, {"GreaterOrEqual", {19, 1}},
    {"Max", {26, 1}},  {"LessOrEqual", {18, 1}}, {"Min", {26, 1}},  {"Not", {6, 0}},
    {"Or", {8, 0}},    {"Reciprocal", {84, 6}},  {"Relu", {10, 1}}, {"Sign", {10, 1}},
    {"Sqrt", {68, 6}}, {"Sub", {2, 0}},          {"Where", {8, 0}}, {"Xor", {23, 0}},
};
static const TluEzklCells DIVISION = {28, 3};

TluPrinted tlu_print_refuse(TluPrinter *self) {
    tlu_error_set(self->error ? NULL : &self->error, TLU_UNSUPPORTED,
                  "node '%s' (%s) cannot be written in ezkl's ops", self->node->layer,
                  self->node->op_type);
    return (TluPrinted){"", .type = TLU_FLOAT32, self->node->shape};
}

void tlu_print_repair(TluPrinter *self, const char *sentence) {
    GArray *repairs = self->repairs;
    const TluRemark *last =
        repairs->len ? &g_array_index(repairs, TluRemark, repairs->len - 1) : NULL;
    TluArena *arena = self->maker->arena;
    const char *node = self->maker->prefix;
    if (!last || !g_str_equal(last->node, node) || !g_str_equal(last->reason, sentence))
        g_array_append_vals(
            repairs, &(TluRemark){tlu_arena_text(arena, node), tlu_arena_text(arena, sentence)}, 1);
}

// A sum starts on a row of its own, and each decomposition has one.
void tlu_print_count(TluPrinter *self, TluEzklCells each, double count) {
    self->size.cells.plain += each.plain * count + (1 + 2 * each.decomposed) * self->columns;
    self->size.cells.decomposed += each.decomposed * count;
}

TluPrinted tlu_print_divided(TluPrinter *self, TluPrinted x) {
    tlu_print_count(self, DIVISION, (double)tlu_shape_count(&x.shape));
    self->size.constants++;
    x.is_wide = true;
    return x;
}

static TluPrinted append(TluPrinter *self, const char *op, const char *const *inputs, size_t count,
                         TluShape shape, int scale) {
    TluEzklCells each = {!TLU_IS_ONE_OF(op, "Gather", "Reshape", "Transpose"), 0};
    for (size_t i = 0; i < G_N_ELEMENTS(COSTS); i++)
        each = g_str_equal(COSTS[i].op, op) ? COSTS[i].each : each;
    tlu_print_count(self, each, (double)tlu_shape_count(&shape));
    self->last = tlu_make_node(self->maker, op, inputs, count);
    return (TluPrinted){self->last->output[0], .type = TLU_FLOAT32, shape, scale};
}

TluPrinted tlu_print_op(TluPrinter *self, const char *op, const char *const *inputs, size_t count,
                        TluShape shape, int scale) {
    TluPrinted y = append(self, op, inputs, count, shape, MIN(scale, self->fixed->target));
    return scale > y.scale ? tlu_print_divided(self, y) : y;
}

TluPrinted tlu_print_number(const TluPrinter *self, double integer, int scale) {
    return (TluPrinted){.constant = tlu_field_scalar(self->maker->arena, integer), .scale = scale};
}

TluPrinted tlu_print_cast(TluPrinter *self, TluPrinted x, TluType type) {
    if (x.type == type)
        return x;
    append(self, "Cast", &x.name, 1, x.shape, x.scale);
    x.name = tlu_make_int(self->maker, self->last, "to", type);
    x.type = type;
    return x;
}

TluPrinted tlu_print_fence(TluPrinter *self, TluPrinted x) {
    const char *known = g_hash_table_lookup(self->fences, x.name), *open = x.name;
    x.name = known ? known
                   : tlu_print_cast(self, tlu_print_cast(self, x, TLU_FLOAT64), TLU_FLOAT32).name;
    x.type = TLU_FLOAT32;
    g_hash_table_insert(self->fences, (char *)open, (char *)x.name);
    return x;
}

static const char *print_tensor(TluPrinter *self, const TluTensor *tensor, TluRange integers) {
    self->size.parameters += (double)tensor->count;
    self->size.constants += fmin((double)tensor->count, (double)(integers.hi - integers.lo) + 1);
    return tlu_make_tensor(self->maker, tensor);
}

static TluRange range_of(const TluTensor *integers) {
    TluRange range = TLU_NO_RANGE;
    for (int64_t i = 0; i < integers->count; i++)
        range = tlu_range_hull(
            range, (TluRange){tlu_tensor_get_int(integers, i), tlu_tensor_get_int(integers, i)});
    return integers->count ? range : (TluRange){0, 0};
}

const char *tlu_print_reals(TluPrinter *self, const TluTensor *integers, int scale) {
    TluTensor *reals = tlu_tensor_new(self->maker->arena, TLU_FLOAT32, &integers->shape);
    for (int64_t i = 0; i < reals->count; i++)
        ((float *)reals->data)[i] = (float)ldexp(tlu_tensor_get(integers, i), -scale);
    return print_tensor(self, reals, range_of(integers));
}

// ezkl takes a Mul by 2^-k as the same integers at a higher scale, and does not rebase them.
static const char *print_shift(TluPrinter *self, TluPrinted x) {
    x = tlu_print_cast(self, x, TLU_FLOAT32);
    if (!x.shift)
        return x.name;
    const char *inputs[] = {
        x.name, tlu_print_reals(self, tlu_field_scalar(self->maker->arena, 1), x.shift)};
    return append(self, "Mul", inputs, 2, x.shape, x.scale).name;
}

// It is the lesser of 0 and the magnitude of the sign of some element of an input.
static const char *hidden_zero(TluPrinter *self) {
    for (guint i = 0; !self->zero && i < self->net->inputs->len; i++) {
        TluPrinted x = self->printed[((TluNetNode *)self->net->inputs->pdata[i])->id];
        const TluShape one = {1, {1}};
        if (tlu_shape_count(&x.shape) < 1)
            continue;
        const char *name = tlu_print_cast(self, x, TLU_FLOAT32).name;
        name =
            TLU_MAKE(self->maker, "Reshape", name, tlu_make_list(self->maker, (int64_t[]){-1}, 1));
        name = TLU_MAKE(self->maker, "Gather", name, tlu_make_list(self->maker, (int64_t[]){0}, 1));
        x = TLU_PRINT_OP(self, "Abs", one, 0, TLU_PRINT_OP(self, "Sign", one, 0, name).name);
        name = tlu_print_cast(self, x, TLU_INT64).name;
        self->zero =
            TLU_PRINT_OP(self, "Min", one, 0, name, tlu_make_number(self->maker, TLU_INT64, 0))
                .name;
    }
    return self->zero ? self->zero : tlu_print_refuse(self).name;
}

// ezkl gives a float constant one scale only, and it and tract treat some values apart. A hidden
// constant is a sum with a 0 that is computed, so it can have any scale and any value. ezkl reads
// even integers through float32, so each is added in parts that float32 holds.
TluPrinted tlu_print_hidden(TluPrinter *self, TluPrinted x, int rank) {
    TluShape shape = tlu_shape_align(&x.constant->shape, MAX(rank, 1));
    TluTensor *rest = tlu_tensor_new(self->maker->arena, TLU_FLOAT64, &shape);
    TluPrinted sum = {hidden_zero(self), .type = TLU_INT64, {1, {1}}};
    TluRange range = range_of(x.constant);
    bool has_rest = range.lo || range.hi; // tract would drop a sum with 0
    tlu_tensor_copy(rest, 0, x.constant, 0, rest->count);
    while (has_rest) {
        TluTensor *part = tlu_tensor_new(self->maker->arena, TLU_INT64, &shape);
        has_rest = false;
        for (int64_t i = 0; i < MIN(part->count, rest->count); i++) {
            double taken = (float)tlu_field_values(rest)[i];
            ((int64_t *)part->data)[i] = (int64_t)taken;
            has_rest |= (tlu_field_values(rest)[i] -= taken) != 0;
        }
        sum =
            TLU_PRINT_OP(self, "Add", shape, 0, sum.name, print_tensor(self, part, range_of(part)));
    }
    sum.type = TLU_INT64;
    sum = tlu_print_expanded(self, sum, shape);
    return tlu_print_shifted(rank ? sum : tlu_print_reshaped(self, sum, TLU_SCALAR_SHAPE), x.scale);
}

TluPrinted tlu_print_distinct(TluPrinter *self, TluPrinted x) {
    TluPrinted y = tlu_print_unshifted(x), zero = {hidden_zero(self), .type = TLU_INT64, {1, {1}}};
    if (y.scale > self->fixed->target) // the sum would be rebased
        return x;
    self->zero = tlu_print_cast(self, tlu_print_cast(self, zero, TLU_FLOAT32), TLU_INT64).name;
    zero = tlu_print_hidden(self, tlu_print_number(self, 0, 0), x.shape.rank);
    y = TLU_PRINT_OP(self, "Add", x.shape, y.scale, print_shift(self, y), print_shift(self, zero));
    return tlu_print_shifted(y, x.shift);
}

static bool is_plain(const TluPrinter *self, TluPrinted x, const char *op) {
    TluRange range = range_of(x.constant);
    double real = ldexp((double)range.lo, -x.scale);
    bool is_uniform = range.lo == range.hi, is_mul = g_str_equal(op, "Mul");
    for (int64_t i = 0; i < x.constant->count; i++)
        if ((float)tlu_tensor_get(x.constant, i) != tlu_tensor_get(x.constant, i))
            return false;
    return x.scale == self->fixed->param_scale &&
           !(is_uniform && real == 0 && TLU_IS_ONE_OF(op, "Add", "Max", "Mul", "Sub")) &&
           !(is_uniform && is_mul && real > 0 && real < 1.5 &&
             fabs(remainder(log2(real), 1)) < 0x1p-15) &&
           !(x.constant->count > 1 && g_str_equal(op, "Max"));
}

const char *tlu_print_floats(TluPrinter *self, TluPrinted x, const char *op, int rank) {
    if (x.constant && is_plain(self, x, op))
        return tlu_print_reals(self, x.constant, x.scale);
    return print_shift(self, x.constant ? tlu_print_hidden(self, x, rank) : x);
}
