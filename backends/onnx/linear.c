#include "src/lower/linear.h"
#include "backends/onnx/exporter.h"
#include "src/lower/constant.h"
#include "src/ops/fold.h"
#include "src/ops/footprint.h"

enum { FLOAT32_BITS = 24, MAX_DIGITS = 53 };

// An operand's x - zero.
typedef struct {
    const char *name;
    double reach;
} Term;

const char *tlu_export_integer(TluExporter *self, TluValue *value) {
    TluQuantized constant = {0};
    const char **name = &self->integers[value->id];
    if (!*name && !self->error &&
        tlu_quantized_constant(&self->wiring->ranges, value, &constant, &self->error) &&
        constant.integers)
        *name = tlu_make_cast(self->maker, tlu_make_tensor(self->maker, constant.integers),
                              TLU_FLOAT64);
    return *name ? *name : "";
}

// A computed constant was folded for one batch size, and a Concat does not broadcast.
const char *tlu_export_part(TluExporter *self, TluValue *value) {
    TluQuantized constant = {0};
    TluArena *arena = self->maker->arena;
    if (value->is_constant && value->producer && !self->error &&
        tlu_quantized_constant(&self->wiring->ranges, value, &constant, &self->error) &&
        constant.integers)
        return tlu_export_fill(self, value, tlu_field_from_tensor(arena, constant.integers));
    return tlu_export_integer(self, value);
}

static Term centred(TluExporter *self, const TluNode *node, uint32_t input) {
    const TluRanges *ranges = &self->wiring->ranges;
    const TluSource *source = NULL;
    if (self->error ||
        !tlu_source_of(ranges, node->inputs[input], TLU_ALL_AXES, &source, &self->error))
        return (Term){"", 0};
    return (Term){tlu_export_with(self, "Sub", tlu_export_integer(self, node->inputs[input]),
                                  source->zero, 0),
                  tlu_source_reach(tlu_accumulator_start(ranges->arena, source, node))};
}

static int width_of(double reach) {
    return reach < 1 ? 1 : ilogb(reach) + 1;
}

// Splits a term into `count` float32 digits, the lowest first, and returns the bits of each.
static int split(TluExporter *self, Term term, int count, const char **digits) {
    int bits = (width_of(term.reach) + count - 1) / count;
    for (int k = 0; k < count; k++) {
        const char *digit = term.name;
        if (k + 1 < count) {
            term.name = tlu_export_rint(self, tlu_export_by(self, "Mul", digit, ldexp(1, -bits)));
            digit = TLU_MAKE(self->maker, "Sub", digit,
                             tlu_export_by(self, "Mul", term.name, ldexp(1, bits)));
        }
        digits[k] = tlu_make_cast(self->maker, digit, TLU_FLOAT32);
    }
    return bits;
}

// The fewest products of digits whose sums of `terms` float32 holds exactly.
static bool choose_digits(Term x, Term w, double terms, int *counts) {
    int a = width_of(x.reach), b = width_of(w.reach), best = INT_MAX;
    for (int m = 1; m <= a; m++)
        for (int n = 1; n <= b && m * n < best; n++)
            if (ldexp(terms, (a + m - 1) / m + (b + n - 1) / n) <= ldexp(1, FLOAT32_BITS)) {
                best = m * n;
                counts[0] = m;
                counts[1] = n;
            }
    return best < INT_MAX;
}

// Runtimes convolve only in float32, so wide operands are convolved a digit at a time.
static const char *convolve(TluExporter *self, const Onnx__NodeProto *like, Term x, Term w,
                            double terms) {
    const char *digits[2][MAX_DIGITS], *sum = NULL;
    int counts[2];
    if (!choose_digits(x, w, terms, counts)) {
        if (!self->error)
            tlu_error_set(&self->error, TLU_BAD_INPUT,
                          "it sums too many terms for float32 to hold exactly");
        return "";
    }
    int x_bits = split(self, x, counts[0], digits[0]),
        w_bits = split(self, w, counts[1], digits[1]);
    for (int m = 0; m < counts[0]; m++)
        for (int n = 0; n < counts[1]; n++) {
            Onnx__NodeProto *conv =
                TLU_MAKE_NODE(self->maker, like->op_type, digits[0][m], digits[1][n]);
            conv->attribute = like->attribute;
            conv->n_attribute = like->n_attribute;
            const char *part = tlu_make_cast(self->maker, conv->output[0], TLU_FLOAT64);
            sum =
                sum ? TLU_MAKE(self->maker, "Add", sum,
                               tlu_export_by(self, "Mul", part, ldexp(1, m * x_bits + n * w_bits)))
                    : part;
        }
    return sum;
}

static const char *product(TluExporter *self, const TluNode *node) {
    Term operands[] = {centred(self, node, 0), centred(self, node, 1)};
    const TluShape *weights = &node->inputs[1]->shape;
    if (node->op->role <= TLU_ROLE_CONV_TRANSPOSE) {
        double terms = (double)tlu_shape_count(weights) / (double)node->outputs[0]->shape.dims[1];
        return convolve(self, tlu_export_copy(self, node, NULL), operands[0], operands[1], terms);
    }
    for (int k = 0; k < 2; k++)
        if (tlu_node_int(node, k ? "transB" : "transA", 0))
            operands[k].name = TLU_MAKE(self->maker, "Transpose", operands[k].name);
    return TLU_MAKE(self->maker, "MatMul", operands[0].name, operands[1].name);
}

// The sums of an AveragePool, as a depthwise convolution with ones.
static const char *window_sum(TluExporter *self, const TluNode *node, const TluFootprint *window) {
    static const char *const GEOMETRY[] = {"auto_pad", "dilations", "kernel_shape",
                                           "pads",     "strides",   NULL};
    TluMaker *maker = self->maker;
    const TluTensor *kernel = tlu_node_tensor(node, "kernel_shape");
    int64_t shape[TLU_MAX_RANK] = {window->output.dims[1], 1};
    if (shape[0] < 0 && !self->error)
        tlu_error_set(&self->error, TLU_BAD_INPUT, "the number of its channels is unknown");
    for (int64_t axis = 0; axis < kernel->count; axis++)
        shape[axis + 2] = tlu_tensor_get_int(kernel, axis);
    Term ones = {TLU_MAKE(maker, "Expand", tlu_make_number(maker, TLU_FLOAT64, 1),
                          tlu_make_list(maker, shape, window->output.rank)),
                 1};
    Onnx__NodeProto *like = TLU_MAKE_NODE(maker, "Conv", ones.name);
    tlu_make_int(maker, like, "group", shape[0]);
    for (const TluAttribute *it = node->attributes; it < node->attributes + node->attribute_count;
         it++)
        // A pool may list pads of 0 beside auto_pad, and a Conv may not.
        if (g_strv_contains(GEOMETRY, it->name) &&
            !(g_str_equal(it->name, "pads") &&
              tlu_field_is(tlu_field_from_tensor(maker->arena, it->tensor), 0)))
            tlu_make_attribute(maker, like, it);
    return convolve(self, like, centred(self, node, 0), ones, (double)window->taps);
}

static const char *reduce(TluExporter *self, const TluNode *node, const TluFootprint *window) {
    TluRole role = node->op->role;
    bool sums = role == TLU_ROLE_SUM || role == TLU_ROLE_MEAN;
    const char *x = sums ? centred(self, node, 0).name : tlu_export_integer(self, node->inputs[0]);
    const char *op = sums ? "ReduceSum" : role == TLU_ROLE_MAX ? "ReduceMax" : "ReduceMin";
    int64_t axes[TLU_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < TLU_MAX_RANK; axis++)
        if (window->axes & TLU_AXIS(axis))
            axes[count++] = axis;
    if (count == 0)
        return x;
    bool takes_input = self->opset >= (sums ? 13 : 18);
    const char *inputs[] = {x, takes_input ? tlu_make_list(self->maker, axes, count) : NULL};
    Onnx__NodeProto *reduction = tlu_make_node(self->maker, op, inputs, 1 + takes_input);
    if (!takes_input)
        tlu_make_ints(self->maker, reduction, "axes", axes, count);
    return tlu_make_int(self->maker, reduction, "keepdims", tlu_node_int(node, "keepdims", 1));
}

static const char *pool(TluExporter *self, const TluNode *node) {
    TluFootprint window;
    if (self->error || !tlu_footprint_of(self->wiring->ranges.graph, node, &window, &self->error))
        return "";
    if (window.whole)
        return reduce(self, node, &window);
    if (node->op->role <= TLU_ROLE_MEAN)
        return window_sum(self, node, &window);
    Onnx__NodeProto *copy = tlu_export_copy(self, node, tlu_export_integer(self, node->inputs[0]));
    copy->n_output = 1;
    return copy->output[0];
}

// A constant among the terms is a bias.
static const char *sum(TluExporter *self, const TluNode *node) {
    const char *total = NULL;
    TluShape shape = TLU_SCALAR_SHAPE;
    for (uint32_t k = 0; k < node->input_count; k++)
        if (!node->inputs[k]->is_constant) {
            const char *term = centred(self, node, k).name;
            total = total ? TLU_MAKE(self->maker, node->op->role == TLU_ROLE_SUB ? "Sub" : "Add",
                                     total, term)
                          : term;
            tlu_shape_broadcast(&shape, &node->inputs[k]->shape);
        }
    return tlu_export_expand(self, total, &shape, &node->outputs[0]->shape);
}

const char *tlu_export_accumulator(TluExporter *self, const TluNode *node) {
    const TluField *bias = self->wiring->ranges.sources[node->outputs[0]->id]->bias_steps;
    if (node->op->role >= TLU_ROLE_SUM)
        return pool(self, node);
    const char *x = node->op->kind == TLU_OP_LINEAR ? product(self, node) : sum(self, node);
    return bias ? tlu_export_with(self, "Add", x, bias, 0) : x;
}

// A Pad fills with one number, so it fills with infinity, which the field then replaces.
static const char *pad(TluExporter *self, const TluNode *node, const char *x,
                       const TluField *fill) {
    TluMaker *maker = self->maker;
    Onnx__NodeProto *copy = tlu_export_copy(self, node, x);
    if (self->opset < 11) {
        tlu_make_attribute(maker, copy,
                           &(TluAttribute){"value", TLU_ATTRIBUTE_FLOAT,
                                           .tensor = tlu_field_scalar(maker->arena, INFINITY)});
    } else {
        const char *inputs[] = {x, copy->input[1], tlu_make_number(maker, TLU_FLOAT64, INFINITY),
                                copy->n_input > 3 ? copy->input[3] : NULL};
        copy->n_input = MAX(copy->n_input, 3);
        copy->input = tlu_arena_copy(maker->arena, inputs, copy->n_input, sizeof *inputs);
    }
    x = copy->output[0];
    return fill ? TLU_MAKE(maker, "Where", tlu_export_by(self, "Less", x, 0x1p60), x,
                           tlu_make_tensor(maker, fill))
                : x;
}

static const char *move(TluExporter *self, const TluValue *moved, const char *x) {
    uint32_t output = 0;
    while (moved->producer->outputs[output] != moved)
        output++;
    return tlu_export_copy(self, moved->producer, x)->output[output];
}

// Runtimes have no float64 Resize, so a wide x goes as a float32 and then what that left over.
static const char *resize(TluExporter *self, const TluValue *moved, const char *x, double reach) {
    TluMaker *maker = self->maker;
    const char *sum = NULL;
    x = tlu_export_clamp(self, x, -0x1p61, 0x1p61); // infinite marks would leave NaN over
    for (int bits = MIN(width_of(reach), MAX_DIGITS); bits > 0; bits -= FLOAT32_BITS) {
        const char *digit = tlu_make_cast(maker, x, TLU_FLOAT32);
        const char *part = tlu_make_cast(maker, move(self, moved, digit), TLU_FLOAT64);
        sum = sum ? TLU_MAKE(maker, "Add", sum, part) : part;
        x = TLU_MAKE(maker, "Sub", x, tlu_make_cast(maker, digit, TLU_FLOAT64));
    }
    return sum;
}

const char *tlu_export_move(TluExporter *self, const TluValue *moved, const char *x,
                            const TluField *fill, double reach) {
    const TluNode *node = moved->producer;
    if (g_str_equal(node->op_type, "Pad"))
        return pad(self, node, x, fill);
    if (g_str_equal(node->op_type, "Resize") || g_str_equal(node->op_type, "Upsample"))
        return resize(self, moved, x, reach);
    return move(self, moved, x);
}

const char *tlu_export_concat(TluExporter *self, const TluNode *node, const char *const *parts) {
    return tlu_make_int(self->maker, tlu_make_node(self->maker, "Concat", parts, node->input_count),
                        "axis", tlu_node_int(node, "axis", 1));
}
