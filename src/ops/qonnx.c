// QONNX's quantizers, as Brevitas, QKeras and FINN write them. Each gives out a float, so it
// becomes some arithmetic, an integer, and the scaling of that back.
#include <math.h>

#include "src/ops/splice.h"

enum { DATA, SCALE, ZERO, BITS, MAX_THRESHOLDS = 1 << 16 };

typedef struct {
    TluSplice splice;
    TluType type; // of the data
} Quantizer;

static Quantizer start(TluGraph *graph, TluNode *node) {
    const TluValue *data = node->inputs[DATA];
    Quantizer self = {{.graph = graph, .origin = node},
                      tlu_type_is_float(data->type) ? data->type : TLU_FLOAT32};
    node->outputs[0]->type = self.type;
    if (data->shape.rank >= 0)
        node->outputs[0]->shape = data->shape;
    return self;
}

static TluValue *number(Quantizer *self, double value) {
    return tlu_splice_number(&self->splice, TLU_FLOAT64, value);
}

static TluValue *data(Quantizer *self) {
    TluValue *x = self->splice.origin->inputs[DATA];
    if (x->type == self->type)
        return x;
    return tlu_splice(&self->splice,
                      (TluStencil){"Cast", TLU_INPUTS(x),
                                   TLU_ATTRIBUTE(tlu_splice_int(&self->splice, "to", self->type))});
}

static bool is_all(const TluValue *constant, bool (*holds)(double)) {
    for (int64_t i = 0; i < constant->tensor->count; i++)
        if (!holds(tlu_tensor_get(constant->tensor, i)))
            return false;
    return true;
}

static bool is_scale(double value) {
    return isfinite(value) && value != 0;
}

static bool is_zero(double value) {
    return value == 0;
}

static bool is_one(double value) {
    return value == 1;
}

static bool is_not_one(double value) {
    return value != 1;
}

static bool is_whole(double value) {
    return value == rint(value) && fabs(value) < 0x1p31;
}

static bool is_width(double value) {
    return is_whole(value) && value >= 1 && value <= 52;
}

static TluValue *checked(Quantizer *self, uint32_t input, bool (*holds)(double), TluStatus status,
                         const char *complaint) {
    TluValue *constant = tlu_splice_constant(&self->splice, input);
    if (!is_all(constant, holds))
        tlu_splice_fail(&self->splice, status, "its input '%s' %s", constant->name, complaint);
    return constant;
}

static TluValue *scale_at(Quantizer *self, uint32_t input) {
    return checked(self, input, is_scale, TLU_BAD_INPUT,
                   "is a scale, and must be finite and not zero");
}

static TluValue *width_at(Quantizer *self, uint32_t input) {
    return checked(self, input, is_width, TLU_UNSUPPORTED,
                   "is a bit width, and must be whole, from 1 to 52");
}

static TluRoundingMode mode_of(Quantizer *self, const char *absent) {
    static const char *const NAMES[] = {"HALF_EVEN", "CEIL",    "FLOOR",    "UP",
                                        "DOWN",      "HALF_UP", "HALF_DOWN"};
    const char *given = tlu_node_text(self->splice.origin, "rounding_mode", absent);
    for (TluRoundingMode mode = 0; mode < G_N_ELEMENTS(NAMES); mode++)
        if (g_ascii_strcasecmp(given, NAMES[mode]) == 0)
            return mode;
    if (g_ascii_strcasecmp(given, "ROUND") != 0)
        tlu_splice_fail(&self->splice, TLU_UNSUPPORTED,
                        "tluforge does not know its rounding_mode '%s'", given);
    return TLU_HALF_EVEN;
}

// Computes on constants, in float64.
static TluValue *combined(Quantizer *self, TluCombine combine, const TluValue *a,
                          const TluValue *b) {
    TluArena *arena = self->splice.graph->arena;
    TluShape shape = a->shape;
    if (!tlu_shape_broadcast(&shape, &b->shape))
        tlu_splice_fail(&self->splice, TLU_BAD_INPUT, "its constants do not broadcast");
    if (self->splice.error)
        return number(self, 1);
    return tlu_splice_tensor(
        &self->splice, tlu_field_combine(arena, combine, tlu_field_from_tensor(arena, a->tensor),
                                         tlu_field_from_tensor(arena, b->tensor)));
}

// x / scale + zero.
static TluValue *in_steps(Quantizer *self, TluValue *scale, TluValue *zero) {
    TluValue *x = tlu_splice_op(&self->splice, "Div", data(self), scale);
    return is_all(zero, is_zero) ? x : tlu_splice_op(&self->splice, "Add", x, zero);
}

static TluValue *integer(Quantizer *self, TluValue *x, TluValue *lo, TluValue *hi,
                         TluRoundingMode mode) {
    return tlu_splice_integer(&self->splice, x, lo, hi, mode, self->splice.origin->outputs[0]);
}

static TluValue *integer_of_width(Quantizer *self, TluValue *x, TluValue *bits,
                                  TluRoundingMode mode, int64_t narrow_by_default) {
    bool is_signed = tlu_node_int(self->splice.origin, "signed", 1);
    bool is_narrow = tlu_node_int(self->splice.origin, "narrow", narrow_by_default);
    TluValue *span = combined(self, pow, number(self, 2),
                              combined(self, tlu_minus, bits, number(self, is_signed)));
    TluValue *lo =
        is_signed ? combined(self, tlu_minus, number(self, is_narrow), span) : number(self, 0);
    return integer(self, x, lo,
                   combined(self, tlu_minus, span, number(self, 1 + (is_narrow && !is_signed))),
                   mode);
}

static TluValue *sign_of(Quantizer *self, TluValue *x) {
    return integer(self, x, number(self, -1), number(self, 1), TLU_SIGN);
}

// The model's tensor holds integer * scale - less.
static void show_as(Quantizer *self, TluValue *integer, TluValue *scale, TluValue *less) {
    integer->held_scale = combined(self, tlu_times, scale, number(self, 1))->tensor;
    integer->held_offset = combined(self, tlu_minus, number(self, 0), less)->tensor;
}

// (integer - zero) * scale. That keeps the integer as a source only if `zero` is whole.
static bool finish(Quantizer *self, TluValue *integer, TluValue *scale, TluValue *zero,
                   GError **error) {
    TluSplice *splice = &self->splice;
    show_as(self, integer, scale, combined(self, tlu_times, zero, scale));
    if (is_all(zero, is_whole))
        return tlu_splice_end(splice, tlu_splice_scaled(splice, integer, scale, zero, self->type),
                              error);
    TluValue *x = tlu_splice_scaled(splice, integer, number(self, 1), NULL, self->type);
    return tlu_splice_end(
        splice, tlu_splice_op(splice, "Mul", tlu_splice_op(splice, "Sub", x, zero), scale), error);
}

static bool expand_quant(TluGraph *graph, TluNode *node, GError **error) {
    Quantizer self = start(graph, node);
    TluValue *scale = scale_at(&self, SCALE), *zero = tlu_splice_constant(&self.splice, ZERO);
    TluValue *bits = width_at(&self, BITS), *x = in_steps(&self, scale, zero);
    TluRoundingMode mode = mode_of(&self, "ROUND");
    bool is_bipolar = tlu_node_int(node, "signed", 1) && is_all(bits, is_one);
    if (tlu_node_int(node, "signed", 1) && !is_bipolar && !is_all(bits, is_not_one))
        tlu_splice_fail(&self.splice, TLU_UNSUPPORTED, "it mixes signed widths of 1 with others");
    return finish(&self, is_bipolar ? sign_of(&self, x) : integer_of_width(&self, x, bits, mode, 1),
                  scale, zero, error);
}

static bool expand_bipolar(TluGraph *graph, TluNode *node, GError **error) {
    Quantizer self = start(graph, node);
    TluValue *scale = scale_at(&self, SCALE);
    return finish(&self, sign_of(&self, data(&self)), scale, number(&self, 0), error);
}

static double power_of_two_near(double a, double b) {
    return exp2(rint(log2(a / b)));
}

// Version 1 drops bits, does not clamp, and keeps its scale. Version 2 has one more input, the
// scale of its result, and clamps.
static bool expand_trunc(TluGraph *graph, TluNode *node, GError **error) {
    Quantizer self = start(graph, node);
    bool clamps = node->input_count == 6;
    TluValue *scale = scale_at(&self, SCALE), *zero = tlu_splice_constant(&self.splice, ZERO);
    TluValue *new_scale = clamps ? scale_at(&self, 4) : scale,
             *bits = width_at(&self, clamps ? 5 : 4);
    TluValue *divisor = clamps ? combined(&self, power_of_two_near, new_scale, scale)
                               : combined(&self, pow, number(&self, 2),
                                          combined(&self, tlu_minus, width_at(&self, BITS), bits));
    TluValue *lo = number(&self, -INFINITY), *hi = number(&self, INFINITY);
    TluValue *x = tlu_splice_op(&self.splice, "Round", in_steps(&self, scale, zero));
    x = tlu_splice_op(&self.splice, "Div", x, divisor);
    TluRoundingMode mode = mode_of(&self, "FLOOR");
    if (!clamps)
        return finish(&self, integer(&self, x, lo, hi, mode), scale, zero, error);
    return finish(&self, integer_of_width(&self, x, bits, mode, 0), new_scale,
                  combined(&self, tlu_over, zero, divisor), error);
}

// The shape in which a threshold for each channel broadcasts against the data.
static bool channel_shape(const TluNode *node, TluShape *shape, GError **error) {
    const TluShape *x = &node->inputs[DATA]->shape, *thresholds = &node->inputs[1]->shape;
    const char *layout = tlu_node_text(node, "data_layout", ""), *letter = strchr(layout, 'C');
    if (thresholds->rank != 2 || thresholds->dims[0] < 1 || thresholds->dims[1] < 1)
        return tlu_bad_input(error, "its thresholds have shape %s, not [channels,steps]",
                             tlu_shape_text(thresholds).text);
    if (thresholds->dims[1] > MAX_THRESHOLDS)
        return tlu_unsupported(error, "it has more than %d thresholds a channel", MAX_THRESHOLDS);
    *shape = TLU_SCALAR_SHAPE;
    if (thresholds->dims[0] == 1)
        return true;
    int axis = letter ? (int)(letter - layout) : !*layout && x->rank == 3 ? 2 : 1;
    if (axis >= x->rank)
        return tlu_unsupported(error, "its input, of shape %s, has no axis for its channels",
                               tlu_shape_text(x).text);
    *shape = tlu_shape_filled(x->rank - axis, 1);
    shape->dims[0] = thresholds->dims[0];
    return x->dims[axis] < 0 || x->dims[axis] == shape->dims[0] ||
           tlu_bad_input(error, "its thresholds %s do not fit axis %d of %s",
                         tlu_shape_text(thresholds).text, axis, tlu_shape_text(x).text);
}

static TluValue *count_thresholds(Quantizer *self, const TluTensor *thresholds,
                                  const TluShape *shape) {
    TluArena *arena = self->splice.graph->arena;
    int64_t steps = thresholds->shape.dims[1];
    TluValue **inputs = tlu_new(arena, TluValue *, (size_t)steps + 1);
    inputs[0] = data(self);
    for (int64_t step = 0; step < steps; step++) {
        TluField *column = tlu_tensor_new(arena, TLU_FLOAT64, shape);
        tlu_tensor_read(thresholds, step, steps, column->count, column->data);
        inputs[step + 1] = tlu_splice_tensor(&self->splice, column);
    }
    return tlu_splice(&self->splice,
                      (TluStencil){.op = &TLU_COUNT_REACHED, inputs, (uint32_t)steps + 1});
}

// The integer is the output itself where that is one, as -1 and +1 are, and else the count.
static bool expand_thresholds(TluGraph *graph, TluNode *node, GError **error) {
    Quantizer self = start(graph, node);
    TluSplice *splice = &self.splice;
    const TluTensor *thresholds = tlu_splice_constant(splice, 1)->tensor;
    TluShape shape;
    if (splice->error || !channel_shape(node, &shape, &splice->error))
        return tlu_splice_end(splice, NULL, error);
    double scale = tlu_node_float(node, "out_scale", 1), bias = tlu_node_float(node, "out_bias", 0);
    double steps = (double)thresholds->shape.dims[1], last = steps * scale + bias;
    TluValue *x = count_thresholds(&self, thresholds, &shape);
    if (is_whole(scale) && is_whole(bias)) {
        x = tlu_splice_op(splice, "Add", tlu_splice_op(splice, "Mul", x, number(&self, scale)),
                          number(&self, bias));
        x = integer(&self, x, number(&self, fmin(bias, last)), number(&self, fmax(bias, last)),
                    TLU_DOWN);
        return finish(&self, x, number(&self, 1), number(&self, 0), error);
    }
    x = integer(&self, x, number(&self, 0), number(&self, steps), TLU_DOWN);
    if (is_scale(scale) && is_whole(bias / scale) && rint(bias / scale) * scale == bias)
        return finish(&self, x, number(&self, scale), number(&self, -bias / scale), error);
    show_as(&self, x, number(&self, scale), number(&self, -bias));
    x = tlu_splice_op(splice, "Mul",
                      tlu_splice_scaled(splice, x, number(&self, 1), NULL, self.type),
                      number(&self, scale));
    return tlu_splice_end(splice, tlu_splice_op(splice, "Add", x, number(&self, bias)), error);
}

#define ROW(name, least, most, attributes, expand)                                                 \
    { "qonnx." name, TLU_OP_DIALECT, least, most, attributes, .infer = (expand) }
#define ROUNDING "narrow:i rounding_mode:s signed:i"

const TluOp TLU_QONNX_OPS[] = {
    ROW("BipolarQuant", 2, 2, "", expand_bipolar),
    ROW("IntQuant", 4, 4, ROUNDING, expand_quant),
    ROW("MultiThreshold", 2, 2, "data_layout:s out_bias:f out_dtype:s out_scale:f",
        expand_thresholds),
    ROW("Quant", 4, 4, ROUNDING, expand_quant),
    ROW("Trunc", 5, 6, ROUNDING, expand_trunc),
    {0},
};
