// QONNX's quantizers, as Brevitas, QKeras and FINN write them. Each has a float output, so it is
// expanded into some arithmetic, a rounding to an integer, and a scaling back to a float.
#include <math.h>

#include "src/ops/splice.h"

enum { DATA, SCALE, ZERO, BITS, MAX_THRESHOLDS = 1 << 16 };

static TluType float_type(const TluNode *node) {
    return tlu_type_is_float(node->inputs[DATA]->type) ? node->inputs[DATA]->type : TLU_FLOAT32;
}

// This comes first, so that the output has a type and a shape even if the node is then refused.
static void describe_output(const TluNode *node) {
    node->outputs[0]->type = float_type(node);
    if (node->inputs[DATA]->shape.rank >= 0)
        node->outputs[0]->shape = node->inputs[DATA]->shape;
}

static TluValue *number(TluSplice *self, double value) {
    return tlu_splice_number(self, TLU_FLOAT64, value);
}

static TluValue *data(TluSplice *self) {
    TluValue *x = self->origin->inputs[DATA];
    if (tlu_type_is_float(x->type))
        return x;
    return tlu_splice(self, "Cast", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_int(self, "to", TLU_FLOAT32)));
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

static bool is_not_one(double value) {
    return value != 1;
}

static bool is_integer(double value) {
    return value == rint(value) && fabs(value) < 0x1p31;
}

static bool is_width(double value) {
    return is_integer(value) && value >= 1 && value <= 52;
}

static TluValue *scale_at(TluSplice *self, uint32_t input) {
    TluValue *scale = tlu_splice_constant(self, input);
    if (!is_all(scale, is_scale))
        tlu_splice_fail(self, TLU_BAD_INPUT,
                        "its input '%s' is a scale, and must be finite and not zero", scale->name);
    return scale;
}

static TluValue *width_at(TluSplice *self, uint32_t input) {
    TluValue *bits = tlu_splice_constant(self, input);
    if (!is_all(bits, is_width))
        tlu_splice_refuse(
            self, "its input '%s' is a bit width, and must be an integer from 1 to 52", bits->name);
    return bits;
}

static TluRoundingMode mode_of(TluSplice *self, const char *absent) {
    static const char *const NAMES[] = {"HALF_EVEN", "CEIL",    "FLOOR",    "UP",
                                        "DOWN",      "HALF_UP", "HALF_DOWN"};
    const char *given = tlu_node_text(self->origin, "rounding_mode", absent);
    for (TluRoundingMode mode = 0; mode < G_N_ELEMENTS(NAMES); mode++)
        if (g_ascii_strcasecmp(given, NAMES[mode]) == 0)
            return mode;
    if (g_ascii_strcasecmp(given, "ROUND") != 0)
        tlu_splice_refuse(self, "tluforge does not know its rounding_mode '%s'", given);
    return TLU_HALF_EVEN;
}

// Combines two constants in float64, with broadcasting.
static TluValue *combined(TluSplice *self, TluCombine combine, const TluValue *a,
                          const TluValue *b) {
    TluArena *arena = self->graph->arena;
    TluShape shape = a->shape;
    if (!tlu_shape_broadcast(&shape, &b->shape))
        tlu_splice_fail(self, TLU_BAD_INPUT, "its constants do not broadcast");
    if (self->error)
        return number(self, 1);
    return tlu_splice_tensor(self, tlu_field_combine(arena, combine,
                                                     tlu_field_from_tensor(arena, a->tensor),
                                                     tlu_field_from_tensor(arena, b->tensor)));
}

// Computes x / scale + zero.
static TluValue *unscaled(TluSplice *self, TluValue *scale, TluValue *zero) {
    TluValue *x = tlu_splice_op(self, "Div", data(self), scale);
    return tlu_constant_number(zero) == 0 ? x : tlu_splice_op(self, "Add", x, zero);
}

static TluValue *integer(TluSplice *self, TluValue *x, TluValue *lo, TluValue *hi,
                         TluRoundingMode mode) {
    return tlu_splice_integer(self, x, lo, hi, mode, self->origin->outputs[0]);
}

static TluValue *integer_of_width(TluSplice *self, TluValue *x, TluValue *bits,
                                  TluRoundingMode mode, int64_t narrow_by_default) {
    bool is_signed = tlu_node_int(self->origin, "signed", 1);
    bool is_narrow = tlu_node_int(self->origin, "narrow", narrow_by_default);
    TluValue *span = combined(self, pow, number(self, 2),
                              combined(self, tlu_minus, bits, number(self, is_signed)));
    TluValue *lo =
        is_signed ? combined(self, tlu_minus, number(self, is_narrow), span) : number(self, 0);
    return integer(self, x, lo,
                   combined(self, tlu_minus, span, number(self, 1 + (is_narrow && !is_signed))),
                   mode);
}

static TluValue *sign_of(TluSplice *self, TluValue *x) {
    return integer(self, x, number(self, -1), number(self, 1), TLU_SIGN);
}

// Records that the model's tensor holds integer * scale - less.
static void set_holder_scale(TluSplice *self, TluValue *integer, TluValue *scale, TluValue *less) {
    integer->held_scale = combined(self, tlu_times, scale, number(self, 1))->tensor;
    integer->held_offset = combined(self, tlu_minus, number(self, 0), less)->tensor;
}

// Computes (integer - zero) * scale. Only with an integer `zero` is that a dequantization, which a
// linear op after it can take as an integer operand.
static TluValue *dequantized(TluSplice *self, TluValue *integer, TluValue *scale, TluValue *zero) {
    set_holder_scale(self, integer, scale, combined(self, tlu_times, zero, scale));
    if (is_all(zero, is_integer))
        return tlu_splice_scaled(self, integer, scale, zero, float_type(self->origin));
    TluValue *x = tlu_splice_scaled(self, integer, number(self, 1), NULL, float_type(self->origin));
    return tlu_splice_op(self, "Mul", tlu_splice_op(self, "Sub", x, zero), scale);
}

// Taken at its word, such a quantizer would lose about half of a layer's weights.
static void check_sign(TluSplice *self, TluValue *scale, TluValue *zero) {
    const TluNode *node = self->origin;
    TluValue *weights = node->inputs[DATA];
    if (self->error || !weights->tensor || tlu_node_int(node, "signed", 1))
        return;
    const TluValue *steps =
        combined(self, tlu_plus, combined(self, tlu_over, weights, scale), zero);
    if (tlu_field_fold(fmin, steps->tensor) < -1)
        tlu_splice_fail(
            self, TLU_BAD_INPUT,
            "it is unsigned, and would clip the negative weights of '%s' to 0; %s", weights->name,
            tlu_node_int(node, "narrow", 1)
                ? "Brevitas 0.10.2 writes that when it swaps `signed` and `narrow`, which `tluforge edit --mend-brevitas` undoes"
                : "make it signed, or clip those weights yourself if that is meant");
}

static TluValue *expand_quant(TluSplice *self, const TluNode *node) {
    describe_output(node);
    TluValue *scale = scale_at(self, SCALE), *zero = tlu_splice_constant(self, ZERO);
    TluValue *bits = width_at(self, BITS), *x = unscaled(self, scale, zero);
    TluRoundingMode mode = mode_of(self, "ROUND");
    check_sign(self, scale, zero);
    bool is_bipolar = tlu_node_int(node, "signed", 1) && tlu_constant_number(bits) == 1;
    if (tlu_node_int(node, "signed", 1) && !is_bipolar && !is_all(bits, is_not_one))
        tlu_splice_refuse(self, "it mixes signed widths of 1 with others");
    return dequantized(self,
                       is_bipolar ? sign_of(self, x) : integer_of_width(self, x, bits, mode, 1),
                       scale, zero);
}

static TluValue *expand_bipolar(TluSplice *self, const TluNode *node) {
    describe_output(node);
    TluValue *scale = scale_at(self, SCALE);
    return dequantized(self, sign_of(self, data(self)), scale, number(self, 0));
}

static double power_of_two_near(double a, double b) {
    return exp2(rint(log2(a / b)));
}

// Version 1 drops bits, does not clamp, and keeps its scale. Version 2 has one more input, the
// scale of its result, and clamps.
static TluValue *expand_trunc(TluSplice *self, const TluNode *node) {
    describe_output(node);
    bool clamps = node->input_count == 6;
    TluValue *scale = scale_at(self, SCALE), *zero = tlu_splice_constant(self, ZERO);
    TluValue *new_scale = clamps ? scale_at(self, 4) : scale,
             *bits = width_at(self, clamps ? 5 : 4);
    TluValue *divisor = clamps ? combined(self, power_of_two_near, new_scale, scale)
                               : combined(self, pow, number(self, 2),
                                          combined(self, tlu_minus, width_at(self, BITS), bits));
    TluValue *lo = number(self, -INFINITY), *hi = number(self, INFINITY);
    TluValue *x = tlu_splice_op(self, "Round", unscaled(self, scale, zero));
    x = tlu_splice_op(self, "Div", x, divisor);
    TluRoundingMode mode = mode_of(self, "FLOOR");
    if (!clamps)
        return dequantized(self, integer(self, x, lo, hi, mode), scale, zero);
    return dequantized(self, integer_of_width(self, x, bits, mode, 0), new_scale,
                       combined(self, tlu_over, zero, divisor));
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
    *shape = tlu_shape_along(x->rank - axis, thresholds->dims[0]);
    return x->dims[axis] < 0 || x->dims[axis] == shape->dims[0] ||
           tlu_bad_input(error, "its thresholds %s do not fit axis %d of %s",
                         tlu_shape_text(thresholds).text, axis, tlu_shape_text(x).text);
}

static TluValue *count_thresholds(TluSplice *self, const TluTensor *thresholds,
                                  const TluShape *shape) {
    TluArena *arena = self->graph->arena;
    int64_t count = thresholds->shape.dims[1];
    TluValue **inputs = tlu_new(arena, TluValue *, (size_t)count + 1);
    inputs[0] = data(self);
    for (int64_t k = 0; k < count; k++) {
        TluField *column = tlu_tensor_new(arena, TLU_FLOAT64, shape);
        tlu_tensor_read(thresholds, k, count, column->count, column->data);
        inputs[k + 1] = tlu_splice_tensor(self, column);
    }
    return tlu_splice(self, .op = &TLU_COUNT_REACHED, inputs, (uint32_t)count + 1);
}

// If the outputs are integers, such as -1 and +1, they are the site's integers. Otherwise the site
// gives the count of thresholds reached, and that is scaled afterwards.
static TluValue *expand_thresholds(TluSplice *self, const TluNode *node) {
    describe_output(node);
    const TluTensor *thresholds = tlu_splice_constant(self, 1)->tensor;
    TluShape shape;
    if (self->error || !channel_shape(node, &shape, &self->error))
        return NULL;
    double scale = tlu_node_float(node, "out_scale", 1), bias = tlu_node_float(node, "out_bias", 0);
    double count = (double)thresholds->shape.dims[1], last = count * scale + bias;
    TluValue *x = count_thresholds(self, thresholds, &shape);
    if (is_integer(scale) && is_integer(bias)) {
        x = tlu_splice_op(self, "Add", tlu_splice_op(self, "Mul", x, number(self, scale)),
                          number(self, bias));
        x = integer(self, x, number(self, fmin(bias, last)), number(self, fmax(bias, last)),
                    TLU_DOWN);
        return dequantized(self, x, number(self, 1), number(self, 0));
    }
    x = integer(self, x, number(self, 0), number(self, count), TLU_DOWN);
    if (is_scale(scale) && is_integer(bias / scale) && rint(bias / scale) * scale == bias)
        return dequantized(self, x, number(self, scale), number(self, -bias / scale));
    set_holder_scale(self, x, number(self, scale), number(self, -bias));
    x = tlu_splice_op(self, "Mul",
                      tlu_splice_scaled(self, x, number(self, 1), NULL, float_type(node)),
                      number(self, scale));
    return tlu_splice_op(self, "Add", x, number(self, bias));
}

#define ROUNDING "narrow:i rounding_mode:s signed:i"

const TluOp TLU_QONNX_OPS[] = {
    TLU_DIALECT("qonnx.BipolarQuant", 2, 2, "", expand_bipolar),
    TLU_DIALECT("qonnx.IntQuant", 4, 4, ROUNDING, expand_quant),
    TLU_DIALECT("qonnx.MultiThreshold", 2, 2, "data_layout:s out_bias:f out_dtype:s out_scale:f",
                expand_thresholds),
    TLU_DIALECT("qonnx.Quant", 4, 4, ROUNDING, expand_quant),
    TLU_DIALECT("qonnx.Trunc", 5, 6, ROUNDING, expand_trunc),
    {0},
};
