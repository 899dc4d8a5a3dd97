// UNIDIRECTIONAL_SEQUENCE_LSTM, with int8 activations and an int16 cell, unrolled over time. The
// node's second and third outputs are its two states for the next call. Those are inputs that can
// hold anything of their types, so all bounds hold for any number of calls.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/rescale.h"

#include <inttypes.h>
#include <math.h>

typedef enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES } Gate;
static const char *const GATE_NAMES[] = {"input", "forget", "cell", "output"};

// The node's inputs. Those in the plural have one for each gate, but the cell gate has no peephole.
enum {
    SEQUENCE,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS,
    OUTPUT_STATE,
    CELL_STATE,
    NORMS
};

enum { HIDDEN_INTERMEDIATE = 4, GATE_INTEGER_BITS = 3, MAX_NODES = 1 << 20 };
#define GATE_SCALE 0x1p-12F

typedef struct {
    TluSplice *splice;
    int time_axis, cell_exponent;
    int64_t time;
    TluLiteTensor h, c;          // the states so far
    TluValue *from_input[GATES]; // for all times; NULL for an input gate that is 1 - forget
} Lstm;

static const char *label(const Lstm *self, const char *name, const char *part) {
    return tlu_arena_printf(self->splice->graph->arena, "t%" PRId64 "/%s%s", self->time, name,
                            part);
}

// x times the transpose of the weights at that input, plus any bias. Sets the scale of the sum.
static TluValue *product(TluSplice *splice, TluLiteTensor x, uint32_t input, TluValue *bias,
                         float *scale) {
    TluLiteTensor weights = tlu_lite_input(splice, input);
    tlu_lite_require(splice,
                     weights.type == TLU_INT8 && weights.zero == 0 &&
                         (!bias || (bias->type == TLU_INT32 && bias->shape.rank == 1)),
                     "int8 weights whose zero point is 0, and biases of int32");
    TluValue *a = tlu_lite_term(splice, x.value, x.zero),
             *b = tlu_lite_term(splice, weights.value, 0);
    *scale = weights.scale * x.scale;
    return tlu_splice(
        splice, "Gemm", TLU_INPUTS(a, b, bias ? tlu_lite_term(splice, bias, 0) : NULL),
        TLU_ATTRIBUTE(tlu_splice_int(splice, "transB", 1)), TLU_INT64, .label = "sum");
}

// The first term of a gate saturates at once. The later ones are added to an int16 before they do,
// so beyond twice its range they all act alike.
static TluValue *gate_term(TluSplice *splice, TluValue *sum, float scale, bool is_first,
                           const char *name) {
    TluRescaling how =
        tlu_lite_rescaling(splice, scale / GATE_SCALE, (TluLiteTensor){.type = TLU_INT32},
                           tlu_range_of_bits(is_first ? 16 : 17));
    how.label = name;
    return tlu_lite_rescale(splice, sum, how);
}

static TluValue *add_saturating(TluSplice *splice, TluValue *a, TluValue *b, TluRange range) {
    TluStaging it = tlu_stage_start(splice, "add");
    TluRef x = tlu_stage_take(&it, a);
    return tlu_stage_compute(
        &it,
        tlu_emit_into(it.builder, tlu_emit2(it.builder, TLU_ADD, x, tlu_stage_take(&it, b)), range),
        TLU_INT16);
}

// a * b / 2^shift, which must fit in an int16 unless the shift is 0.
static TluValue *multiply(TluSplice *splice, TluValue *a, TluValue *b, int shift) {
    TluStaging it = tlu_stage_start(splice, "mul");
    TluRef x = tlu_stage_take(&it, a);
    x = tlu_emit_shift_away(it.builder, tlu_emit2(it.builder, TLU_MUL, x, tlu_stage_take(&it, b)),
                            shift);
    if (shift)
        tlu_stage_hold(&it, x, 16, "a term of its cell");
    return tlu_stage_compute(&it, x, TLU_INT64);
}

static TluValue *activate(TluSplice *splice, TluValue *x, bool is_tanh, int integer_bits,
                          const char *name) {
    TluStaging it = tlu_stage_start(splice, name);
    return tlu_stage_site(&it,
                          (is_tanh ? tlu_emit_fixed_tanh
                                   : tlu_emit_fixed_logistic)(it.builder, tlu_stage_take(&it, x),
                                                              (TluFixedFormat){16, integer_bits}),
                          TLU_INT16);
}

static TluValue *peep(const Lstm *self, TluValue *x, Gate gate) {
    TluSplice *splice = self->splice;
    uint32_t input = PEEPHOLES + MIN(gate, CELL_GATE);
    if (gate == CELL_GATE || !tlu_node_input(splice->origin, input))
        return x;
    TluLiteTensor weights = tlu_lite_input(splice, input);
    tlu_lite_require(splice,
                     weights.type == TLU_INT16 &&
                         tlu_shape_equal(&self->h.value->shape, &self->c.value->shape),
                     "peepholes of int16, and then as many outputs as cells");
    TluValue *term = gate_term(splice, multiply(splice, self->c.value, weights.value, 0),
                               ldexpf(weights.scale, self->cell_exponent), false,
                               label(self, GATE_NAMES[gate], "_from_cell"));
    return add_saturating(splice, x, term, tlu_range_of_bits(16));
}

static TluValue *open_gate(const Lstm *self, Gate gate) {
    TluSplice *splice = self->splice;
    float scale;
    TluValue *sum = product(splice, self->h, RECURRENT_WEIGHTS + gate, NULL, &scale);
    TluValue *term =
        gate_term(splice, sum, scale, false, label(self, GATE_NAMES[gate], "_from_state"));
    TluValue *time = tlu_splice_number(splice, TLU_INT64, (double)self->time);
    TluValue *x = tlu_splice(splice, "Gather", TLU_INPUTS(self->from_input[gate], time),
                             TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", self->time_axis)));
    x = peep(self, add_saturating(splice, x, term, tlu_range_of_bits(16)), gate);
    return activate(splice, x, gate == CELL_GATE, GATE_INTEGER_BITS,
                    label(self, GATE_NAMES[gate], "_gate"));
}

static TluValue *complement(TluSplice *splice, TluValue *gate) {
    TluStaging it = tlu_stage_start(splice, "complement");
    TluRef x = tlu_stage_take(&it, gate);
    return tlu_stage_compute(
        &it, tlu_emit2(it.builder, TLU_SUB, tlu_emit_literal(it.builder, INT16_MAX), x), TLU_INT16);
}

// The range of a state that the option may clip. A limit that truncates to 0 clips nothing.
static TluRange clipped(const Lstm *self, const char *option, float scale, TluType type) {
    float limit = fminf((float)tlu_node_float(self->splice->origin, option, 0) / scale,
                        (float)tlu_type_max(type));
    return limit >= 1 && tlu_node_float(self->splice->origin, option, 0) > 0
               ? (TluRange){-(int64_t)limit, (int64_t)limit}
               : tlu_lite_type_range(type);
}

static void update_cell(Lstm *self) {
    TluSplice *splice = self->splice;
    TluValue *forget = open_gate(self, FORGET_GATE);
    TluValue *input =
        self->from_input[INPUT_GATE] ? open_gate(self, INPUT_GATE) : complement(splice, forget);
    TluValue *fresh = multiply(splice, input, open_gate(self, CELL_GATE), 30 + self->cell_exponent);
    self->c.value = add_saturating(splice, multiply(splice, forget, self->c.value, 15), fresh,
                                   clipped(self, "cell_clip", self->c.scale, TLU_INT16));
}

// Before a projection the kernel takes the zero point of the hidden tensor with the opposite sign.
static void update_output(Lstm *self) {
    TluSplice *splice = self->splice;
    bool projects = tlu_node_input(splice->origin, PROJECTION);
    TluLiteTensor hidden = tlu_lite_intermediate(splice, HIDDEN_INTERMEDIATE);
    hidden.zero = projects ? 0 - hidden.zero : hidden.zero;
    TluValue *gate = open_gate(self, OUTPUT_GATE);
    TluValue *cell = activate(splice, self->c.value, true, 15 + self->cell_exponent,
                              label(self, "cell", "_tanh"));
    TluRescaling how = tlu_lite_rescaling(splice, (float)(0x1p-30 / hidden.scale), hidden,
                                          tlu_lite_type_range(TLU_INT8));
    how.label = label(self, "hidden", "");
    self->h.value = hidden.value = tlu_lite_rescale(splice, multiply(splice, gate, cell, 0), how);
    if (!projects)
        return;
    float scale;
    TluValue *sum =
        product(splice, hidden, PROJECTION, tlu_splice_constant(splice, PROJECTION_BIAS), &scale);
    how = tlu_lite_rescaling(
        splice, scale / self->h.scale, self->h,
        clipped(self, "projection_clip", tlu_lite_output(splice).scale, TLU_INT8));
    how.label = label(self, "projection", "");
    self->h.value = tlu_lite_rescale(splice, sum, how);
}

// What the input adds to each gate is computed for all times at once.
static void take_input(Lstm *self, TluLiteTensor x) {
    TluSplice *splice = self->splice;
    const int64_t *dims = x.value->shape.dims;
    x.value = tlu_splice_reshape(splice, x.value, TLU_LIST(-1, dims[2]));
    for (Gate gate = tlu_node_input(splice->origin, INPUT_WEIGHTS) ? INPUT_GATE : FORGET_GATE;
         gate < GATES; gate++) {
        float scale;
        TluValue *sum = product(splice, x, INPUT_WEIGHTS + gate,
                                tlu_splice_constant(splice, BIASES + gate), &scale);
        sum = gate_term(splice, sum, scale, true,
                        tlu_arena_printf(splice->graph->arena, "%s_from_input", GATE_NAMES[gate]));
        self->from_input[gate] = tlu_splice_reshape(splice, sum, TLU_LIST(dims[0], dims[1], -1));
    }
}

static Lstm start(TluSplice *splice, TluLiteTensor x) {
    const TluNode *node = splice->origin;
    Lstm self = {splice, !tlu_node_int(node, "time_major", 0),
                 .h = tlu_lite_input(splice, OUTPUT_STATE), tlu_lite_input(splice, CELL_STATE)};
    if (node->input_count > NORMS || tlu_node_int(node, "diagonal_recurrent_tensors", 0))
        tlu_splice_refuse(
            splice, "tluforge does not know an LSTM with layer normalization or diagonal weights");
    tlu_lite_output_like(splice, x);
    tlu_lite_require(
        splice,
        x.type == TLU_INT8 && x.value->shape.rank == 3 && self.h.type == TLU_INT8 &&
            self.c.type == TLU_INT16 && node->output_count == 3,
        "an int8 sequence of three axes, and variables of int8 and int16 for its states");
    tlu_lite_require(splice,
                     tlu_lite_is_power_of_two(self.c.scale, &self.cell_exponent) &&
                         self.cell_exponent >= -15 && self.cell_exponent <= -9,
                     "a power of two from 2^-15 to 2^-9 as the scale of its cell");
    return self;
}

TluValue *tlu_lite_lstm(TluSplice *splice, const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, SEQUENCE);
    Lstm self = start(splice, x);
    if (splice->error)
        return NULL;
    int64_t length = x.value->shape.dims[self.time_axis],
            batch = x.value->shape.dims[!self.time_axis];
    self.h.value = tlu_splice_reshape(splice, self.h.value, TLU_LIST(batch, -1));
    self.c.value = tlu_splice_reshape(splice, self.c.value, TLU_LIST(batch, -1));
    take_input(&self, x);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    for (; self.time < length && !splice->error; self.time++) {
        update_cell(&self);
        update_output(&self);
        g_ptr_array_add(outputs, tlu_splice_op(splice, "Unsqueeze", self.h.value,
                                               tlu_splice_list(splice, TLU_LIST(self.time_axis))));
        if (splice->graph->nodes->len + (double)(length - self.time) * 32 > MAX_NODES)
            tlu_splice_fail(
                splice, TLU_BAD_INPUT,
                "unrolling its %" PRId64
                " steps passes the limit of 2^20 nodes; convert the model for a shorter sequence, since its state lasts between calls",
                length);
    }
    TluValue *states[] = {self.h.value, self.c.value};
    for (int k = 0; k < 2; k++)
        states[k] =
            tlu_splice_reshape(splice, states[k], node->inputs[OUTPUT_STATE + k]->shape.dims,
                               node->inputs[OUTPUT_STATE + k]->shape.rank);
    TluValue *result = tlu_splice(splice, "Concat", NULL, (TluValue **)outputs->pdata, outputs->len,
                                  TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", self.time_axis)));
    for (uint32_t k = 0; k < 2 && !splice->error; k++)
        tlu_splice_give(splice, k + 1, states[k]);
    return result;
}
