// Unrolls LSTM, GRU and RNN along their input sequence. In this file, NULL stands for zeros.
#include <inttypes.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/fold.h"

enum { X, W, R, B, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };
enum { MAX_LENGTH = 4096 };

typedef struct Unroller Unroller;

typedef struct {
    int gates;
    const char *activations; // the default ones
    void (*advance)(Unroller *self, TluValue *input);
} Cell;

struct Unroller {
    TluSplice *splice;
    const Cell *cell;
    int64_t length, hidden;
    int directions;
    bool is_batch_first;
    TluValue *x; // with time first
    // The rest belongs to the direction that is being unrolled.
    char **activations;
    TluValue *recurrence, *recurrence_bias, *peepholes;
    TluValue *h, *c;
};

static TluValue *plus(Unroller *self, TluValue *a, TluValue *b) {
    return a && b ? tlu_splice_op(self->splice, "Add", a, b) : a ? a : b;
}

static TluValue *product(Unroller *self, const char *op_type, TluValue *a, TluValue *b) {
    return a && b ? tlu_splice_op(self->splice, op_type, a, b) : NULL;
}

static TluValue *row(Unroller *self, TluValue *x, int64_t number) {
    TluValue *inputs[] = {x, tlu_splice_number(self->splice, TLU_INT64, (double)number)};
    return x ? tlu_splice_along(self->splice, "Gather", inputs, 2, 0) : NULL;
}

// Gates lie side by side along the last axis.
static TluValue *gates(Unroller *self, TluValue *x, int first, int count) {
    if (!x || self->splice->error)
        return x;
    TluValue *inputs[] = {
        x, tlu_splice_count(self->splice, first * self->hidden, count * self->hidden)};
    return tlu_splice_along(self->splice, "Gather", inputs, 2, x->shape.rank - 1);
}

static TluValue *gate(Unroller *self, TluValue *x, int number) {
    return gates(self, x, number, 1);
}

static TluValue *swap_batch(Unroller *self, TluValue *x) {
    return x && self->is_batch_first ? tlu_splice_permuted(self->splice, x, (int64_t[]){1, 0, 2}, 3)
                                     : x;
}

static TluValue *activated(Unroller *self, int number, TluValue *x) {
    double limit = tlu_node_float(self->splice->origin, "clip", 0);
    if (limit > 0 && number < 2) {
        TluValue *lo = tlu_splice_number(self->splice, TLU_FLOAT32, -limit);
        x = tlu_splice_op(self->splice, "Clip", x, lo,
                          tlu_splice_number(self->splice, TLU_FLOAT32, limit));
    }
    return tlu_splice_op(self->splice, self->activations[number], x);
}

static TluValue *recurring(Unroller *self) {
    return product(self, "MatMul", self->h, self->recurrence);
}

static void advance_rnn(Unroller *self, TluValue *input) {
    self->h = activated(self, 0, plus(self, input, recurring(self)));
}

static TluValue *lstm_gate(Unroller *self, TluValue *sums, int number) {
    TluValue *peek = product(self, "Mul", gate(self, self->peepholes, number), self->c);
    return activated(self, 0, plus(self, gate(self, sums, number), peek));
}

static void advance_lstm(Unroller *self, TluValue *input) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    TluValue *sums = plus(self, input, recurring(self));
    TluValue *kept = product(self, "Mul", lstm_gate(self, sums, FORGET), self->c);
    TluValue *admitted = lstm_gate(self, sums, INPUT);
    self->c = plus(self, kept,
                   product(self, "Mul", admitted, activated(self, 1, gate(self, sums, CANDIDATE))));
    TluValue *shown = lstm_gate(self, sums, OUTPUT);
    self->h = product(self, "Mul", shown, activated(self, 2, self->c));
}

static void advance_gru(Unroller *self, TluValue *input) {
    enum { UPDATE, RESET, CANDIDATE };
    TluValue *both = product(self, "MatMul", self->h, gates(self, self->recurrence, UPDATE, 2));
    both = plus(self, both, gates(self, self->recurrence_bias, UPDATE, 2));
    both = plus(self, gates(self, input, UPDATE, 2), both);
    TluValue *update = activated(self, 0, gate(self, both, UPDATE));
    TluValue *reset = activated(self, 0, gate(self, both, RESET));
    bool resets_late = tlu_node_int(self->splice->origin, "linear_before_reset", 0);
    TluValue *past = resets_late ? self->h : product(self, "Mul", reset, self->h);
    past = product(self, "MatMul", past, gate(self, self->recurrence, CANDIDATE));
    past = plus(self, past, gate(self, self->recurrence_bias, CANDIDATE));
    past = resets_late ? product(self, "Mul", reset, past) : past;
    TluValue *candidate = activated(self, 1, plus(self, gate(self, input, CANDIDATE), past));
    TluValue *rest = product(self, "Sub", tlu_splice_number(self->splice, TLU_FLOAT32, 1), update);
    TluValue *fresh = product(self, "Mul", candidate, rest);
    self->h = plus(self, fresh, product(self, "Mul", update, self->h));
}

static const Cell CELLS[] = {{4, "Sigmoid,Tanh,Tanh", advance_lstm},
                             {3, "Sigmoid,Tanh", advance_gru},
                             {1, "Tanh", advance_rnn}};

static bool is_all(Unroller *self, TluValue *value, double number) {
    return value->is_constant && tlu_fold(self->splice->graph, value, NULL) &&
           tlu_constant_number(value) == number;
}

static TluValue *first_state(Unroller *self, uint32_t input, int direction) {
    TluValue *given = tlu_node_input(self->splice->origin, input);
    if (!given || is_all(self, given, 0))
        return NULL;
    return tlu_splice_op(self->splice, "Identity", row(self, swap_batch(self, given), direction));
}

// The batch has the extent -1, so that an export takes a batch of any size.
static TluValue *with_rank(Unroller *self, TluValue *state, int rank) {
    int64_t dims[] = {1, 1, -1, self->hidden};
    return product(self, "Reshape", state, tlu_splice_list(self->splice, dims + 4 - rank, rank));
}

// Sets `outputs` to this direction's part of each of the op's three outputs.
static void unroll(Unroller *self, int direction, bool is_reversed, TluValue **outputs) {
    const TluNode *node = self->splice->origin;
    const int64_t flip[] = {1, 0};
    int count = self->cell->gates;
    TluValue *biases = row(self, tlu_node_input(node, B), direction),
             *bias = gates(self, biases, 0, count);
    self->recurrence_bias = gates(self, biases, count, count);
    if (self->cell->advance != advance_gru)
        bias = plus(self, bias, self->recurrence_bias);
    TluValue *weights =
        tlu_splice_permuted(self->splice, row(self, node->inputs[W], direction), flip, 2);
    TluValue *inputs = plus(self, product(self, "MatMul", self->x, weights), bias);
    self->recurrence =
        tlu_splice_permuted(self->splice, row(self, node->inputs[R], direction), flip, 2);
    self->peepholes = row(self, tlu_node_input(node, PEEPHOLES), direction);
    self->h = first_state(self, FIRST_H, direction);
    self->c = first_state(self, FIRST_C, direction);
    TluValue **all = tlu_new(self->splice->graph->arena, TluValue *, self->length);
    for (int64_t i = 0; i < self->length; i++) {
        int64_t time = is_reversed ? self->length - 1 - i : i;
        self->cell->advance(self, row(self, inputs, time));
        all[time] = with_rank(self, self->h, 4);
    }
    outputs[0] = tlu_splice_along(self->splice, "Concat", all, (uint32_t)self->length, 0);
    outputs[1] = with_rank(self, self->h, 3);
    outputs[2] = with_rank(self, self->c, 3);
}

static bool has_shape(const TluNode *node, uint32_t input, TluShape shape, GError **error) {
    const TluValue *value = tlu_node_input(node, input);
    return !value || tlu_shape_equal(&value->shape, &shape) ||
           tlu_bad_input(error, "'%s' has the shape %s, and should have %s", value->name,
                         tlu_shape_text(&value->shape).text, tlu_shape_text(&shape).text);
}

static bool measure(Unroller *self, GError **error) {
    const TluNode *node = self->splice->origin;
    const TluShape *x = &node->inputs[X]->shape, *r = &node->inputs[R]->shape;
    if (x->rank != 3 || tlu_shape_count(x) <= 0 || r->rank != 3 || tlu_shape_count(r) <= 0)
        return tlu_unsupported(error, "the shapes of its inputs are unknown, or not of three axes");
    self->length = x->dims[self->is_batch_first];
    self->hidden = r->dims[2];
    if (self->length > MAX_LENGTH)
        return tlu_unsupported(error, "it has %" PRId64 " steps, and at most %d are unrolled",
                               self->length, MAX_LENGTH);
    TluValue *lengths = tlu_node_input(node, LENGTHS);
    if ((lengths && !is_all(self, lengths, (double)self->length)) ||
        tlu_node_int(node, "input_forget", 0))
        return tlu_unsupported(
            error,
            "sequences of differing lengths and input_forget are not supported in fixed point");
    int64_t rows = self->cell->gates * self->hidden;
    return has_shape(node, W, (TluShape){3, {self->directions, rows, x->dims[2]}}, error) &&
           has_shape(node, R, (TluShape){3, {self->directions, rows, self->hidden}}, error) &&
           has_shape(node, B, (TluShape){2, {self->directions, 2 * rows}}, error);
}

// The activations of the first direction, and then of the second. They match in any letter case.
static char **find_activations(const Unroller *self) {
    static const char *const KNOWN[] = {"Elu",      "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid",
                                        "Softplus", "Softsign",    "Tanh",      NULL};
    TluArena *arena = self->splice->graph->arena;
    const char *usual = self->cell->activations,
               *twice = tlu_arena_printf(arena, "%s,%s", usual, usual);
    g_auto(GStrv) given =
        g_strsplit(tlu_node_text(self->splice->origin, "activations", twice), ",", -1);
    guint count = (guint)self->directions * (guint)MAX(self->cell->gates - 1, 1);
    char **names = tlu_new(arena, char *, count);
    for (guint i = 0; i < count; i++) {
        for (const char *const *it = KNOWN; *it && i < g_strv_length(given); it++)
            names[i] = g_ascii_strcasecmp(*it, given[i]) == 0 ? (char *)*it : names[i];
        if (!names[i])
            tlu_splice_refuse(self->splice, "its activation number %u is missing or unknown", i);
    }
    return names;
}

static TluValue *join_directions(Unroller *self, TluValue *parts[2][3]) {
    const TluNode *node = self->splice->origin;
    TluValue *outputs[3] = {0};
    for (int k = 0; k < 3 && parts[0][k]; k++) {
        outputs[k] =
            tlu_splice_along(self->splice, "Concat", (TluValue *[]){parts[0][k], parts[1][k]},
                             (uint32_t)self->directions, k == 0);
        if (self->is_batch_first)
            outputs[k] =
                k ? swap_batch(self, outputs[k])
                  : tlu_splice_permuted(self->splice, outputs[k], (int64_t[]){2, 0, 1, 3}, 4);
    }
    if (node->output_count > 2U + (outputs[2] != NULL))
        tlu_splice_fail(self->splice, TLU_BAD_INPUT, "it has too many outputs");
    for (uint32_t k = 1; k < node->output_count && !self->splice->error; k++)
        if (node->outputs[k])
            tlu_splice_give(self->splice, k, outputs[k]);
    return outputs[0];
}

static TluValue *expand_recurrent(TluSplice *splice, const TluNode *node) {
    enum { FORWARD, REVERSE, BOTH };
    int way;
    if (!tlu_operand_choice(node, "direction", "forward reverse bidirectional", &way,
                            &splice->error))
        return NULL;
    Unroller self = {splice, &CELLS[node->op - TLU_RECURRENT_OPS],
                     .directions = way == BOTH ? 2 : 1,
                     .is_batch_first = tlu_node_int(node, "layout", 0)};
    self.activations = measure(&self, &splice->error) ? find_activations(&self) : NULL;
    if (splice->error)
        return NULL;
    TluValue *parts[2][3] = {0};
    self.x = swap_batch(&self, node->inputs[X]);
    for (int direction = 0; direction < self.directions; direction++) {
        unroll(&self, direction, way == REVERSE || direction == 1, parts[direction]);
        self.activations += MAX(self.cell->gates - 1, 1);
    }
    return join_directions(&self, parts);
}

bool tlu_node_is_first_state(const TluNode *node) {
    return node->op->role == TLU_ROLE_IDENTITY && node->origin &&
           node->origin->op->expand == expand_recurrent;
}

#define SHARED "activations:S clip:f direction:s hidden_size:i layout:i "

// In the order of CELLS.
const TluOp TLU_RECURRENT_OPS[] = {
    TLU_DIALECT("LSTM", 3, 8, SHARED "input_forget:i", expand_recurrent),
    TLU_DIALECT("GRU", 3, 6, SHARED "linear_before_reset:i", expand_recurrent),
    TLU_DIALECT("RNN", 3, 6, SHARED, expand_recurrent),
    {0},
};
