// The accumulators of products. Conv, Gemm and MatMul differ only in how their operands' axes line
// up, so each is restated in a frame where the operands broadcast and some axes are summed.
#include <math.h>

#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/net/weights.h"
#include "src/ops/fold.h"
#include "src/ops/footprint.h"

typedef struct Frame Frame;
struct Frame {
    TluArena *arena;
    const TluNode *node;
    int ranks[2];   // of the operands
    int rank;       // of the frame
    TluAxes summed; // of the frame
    TluAxes kept;   // those others along which a variable operand's bounds are not merged
    double terms;   // in each sum; negative if unknown
    bool is_padded;
    // Restate a tensor or field of an operand in the frame, and one of the frame in the output.
    const TluTensor *(*enter)(const Frame *frame, int operand, const TluTensor *tensor);
    const TluField *(*leave)(const Frame *frame, const TluField *field);
};

static TluShape with_axis(TluShape shape, int axis, int64_t extent) {
    for (int k = shape.rank++; k > axis; k--)
        shape.dims[k] = shape.dims[k - 1];
    shape.dims[axis] = extent;
    return shape;
}

static TluShape without_axis(TluShape shape, int axis) {
    for (shape.rank--; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis + 1];
    return shape;
}

static bool is_transposed(const Frame *frame) {
    return frame->node->op->role == TLU_ROLE_CONV_TRANSPOSE;
}

// The frame is the weights' shape with the groups split off in front. The input's fields have been
// merged along all but its channels.
static const TluTensor *enter_conv(const Frame *frame, int operand, const TluTensor *tensor) {
    TluShape shape = tlu_shape_align(&tensor->shape, frame->ranks[operand]);
    int64_t channels = shape.dims[operand ? 0 : 1];
    int64_t groups = channels > 1 ? tlu_node_int(frame->node, "group", 1) : 1;
    if (operand == 0)
        shape = tlu_shape_filled(shape.rank, 1);
    shape.dims[operand || is_transposed(frame) ? 0 : 1] = channels / groups;
    shape = with_axis(shape, 0, groups);
    return tlu_tensor_view(frame->arena, tensor, &shape);
}

static const TluField *leave_conv(const Frame *frame, const TluField *field) {
    if (field->count == 1)
        return tlu_field_align(frame->arena, field, 0);
    TluShape whole = tlu_shape_filled(frame->rank, 1), output = whole;
    output.rank--;
    output.dims[1] = frame->node->outputs[0]->shape.dims[1];
    whole.dims[0] = tlu_node_int(frame->node, "group", 1);
    whole.dims[is_transposed(frame) ? 2 : 1] = output.dims[1] / whole.dims[0];
    return tlu_tensor_view(frame->arena, tlu_tensor_expand(frame->arena, field, &whole), &output);
}

static bool frame_conv(Frame *frame, GError **error) {
    const TluShape *weights = &frame->node->inputs[1]->shape;
    TluFootprint window;
    if (!tlu_footprint_sliding(frame->node, weights, &window, error))
        return false;
    int64_t groups = tlu_node_int(frame->node, "group", 1);
    int64_t channels = is_transposed(frame) ? weights->dims[0] / groups : weights->dims[1];
    frame->ranks[0] = frame->ranks[1] = weights->rank;
    frame->rank = weights->rank + 1;
    frame->summed = TLU_ALL_AXES & ~(TLU_AXIS(0) | TLU_AXIS(is_transposed(frame) ? 2 : 1));
    frame->kept = TLU_AXIS(0);
    frame->terms = (double)channels * (double)window.taps;
    frame->is_padded = window.padded;
    frame->enter = enter_conv;
    frame->leave = leave_conv;
    return true;
}

// The frame is [batch..., M, K, N], or [M, N, K] so that transposed weights are read in place.
static int summed_axis(const Frame *frame) {
    return __builtin_ctz(frame->summed);
}

static const TluTensor *enter_matrix(const Frame *frame, int operand, const TluTensor *tensor) {
    tensor = tlu_field_align(frame->arena, tensor, frame->ranks[operand]);
    if (operand == 0 && tlu_node_int(frame->node, "transA", 0))
        tensor = tlu_tensor_transpose(frame->arena, tensor, (const int[]){1, 0});
    TluShape shape = tensor->shape;
    if (operand == 1 && frame->ranks[1] == 1)
        shape = with_axis(shape, 1, 1);
    shape = tlu_shape_align(&shape, frame->rank - 1);
    bool is_last = summed_axis(frame) == frame->rank - 1;
    shape = with_axis(shape, frame->rank - (operand ? 3 : is_last ? 2 : 1), 1);
    return tlu_tensor_view(frame->arena, tensor, &shape);
}

static const TluField *leave_matrix(const Frame *frame, const TluField *field) {
    TluShape shape = without_axis(tlu_shape_align(&field->shape, frame->rank), summed_axis(frame));
    if (frame->ranks[0] == 1)
        shape = without_axis(shape, shape.rank - 2);
    if (frame->ranks[1] == 1)
        shape = without_axis(shape, shape.rank - 1);
    return tlu_tensor_view(frame->arena, field, field->count == 1 ? &TLU_SCALAR_SHAPE : &shape);
}

static bool frame_matrix(Frame *frame, GError **error) {
    const TluNode *node = frame->node;
    const TluShape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    bool flips_a = tlu_node_int(node, "transA", 0), flips_b = tlu_node_int(node, "transB", 0);
    int unknown = node->op->role == TLU_ROLE_GEMM ? 2 : TLU_MAX_RANK - 1;
    frame->ranks[0] = a->rank < 0 ? unknown : a->rank;
    frame->ranks[1] = b->rank < 0 ? unknown : b->rank;
    frame->rank = MAX(MAX(frame->ranks[0], frame->ranks[1]), 2) + 1;
    frame->summed = TLU_AXIS(frame->rank - (flips_b ? 1 : 2));
    frame->terms = (double)MAX(a->rank < 0 ? TLU_UNKNOWN : a->dims[a->rank - 1 - flips_a],
                               b->rank < 0 ? TLU_UNKNOWN : b->dims[MAX(b->rank - 2, 0) + flips_b]);
    frame->enter = enter_matrix;
    frame->leave = leave_matrix;
    return frame->terms >= 0 || tlu_unsupported(error, "the shapes of its operands are unknown");
}

static bool is_conv_input(const Frame *frame, int operand) {
    return operand == 0 && frame->enter == enter_conv;
}

static const TluField *enter_bound(const Frame *frame, int operand, const TluField *field,
                                   TluCombine merge) {
    field = tlu_field_align(frame->arena, field, frame->ranks[operand]);
    if (is_conv_input(frame, operand))
        field = tlu_field_reduce(frame->arena, merge, field, ~TLU_AXIS(1));
    return tlu_field_reduce(frame->arena, merge, frame->enter(frame, operand, field),
                            ~(frame->summed | frame->kept));
}

static bool enter_scale(const Frame *frame, int operand, const TluField *scale, TluFactor *factor,
                        GError **error) {
    if (!is_conv_input(frame, operand) || !(tlu_field_axes(scale, frame->ranks[0]) & ~TLU_AXIS(1)))
        factor->scale = tlu_tensor_compact(frame->arena, frame->enter(frame, operand, scale));
    if (!factor->scale || tlu_field_axes(factor->scale, frame->rank) & frame->summed)
        return tlu_unsupported(error,
                               "the scale of '%s' varies along an axis that it sums, so the "
                               "sum is no integer",
                               frame->node->inputs[operand]->name);
    return true;
}

// Finding the extremes of a constant takes a pass over it, which wider floats have no need of.
static bool check_constant(const TluRanges *ranges, const Frame *frame, TluValue *value,
                           const TluQuantized *constant, GError **error) {
    const TluSource *source;
    return (constant->precision != TLU_F16 && constant->precision != TLU_BF16) ||
           (tlu_source_of(ranges, value, TLU_ALL_AXES, &source, error) &&
            tlu_check_unrounded(frame->node, value, source, error));
}

static bool read_weights(const TluRanges *ranges, const Frame *frame, int operand,
                         TluFactor *factor, GError **error) {
    TluValue *value = frame->node->inputs[operand];
    TluQuantized constant;
    if (!tlu_quantized_constant(ranges, value, &constant, error))
        return false;
    if (!constant.integers)
        return tlu_refuse_floats(value, error);
    if (!check_constant(ranges, frame, value, &constant, error))
        return false;
    factor->weights = frame->enter(frame, operand, constant.integers);
    factor->graph = ranges->graph;
    factor->zero = frame->enter(frame, operand, constant.zero);
    return enter_scale(frame, operand, constant.scale, factor, error);
}

static bool read_bounds(const TluRanges *ranges, const Frame *frame, int operand, TluFactor *factor,
                        GError **error) {
    TluValue *value = frame->node->inputs[operand];
    const TluSource *source;
    if (!tlu_source_of(ranges, value, 0, &source, error))
        return false;
    if (!source)
        return tlu_refuse_floats(value, error);
    if (!tlu_field_is(source->offset, 0))
        return tlu_unsupported(error, "it computes on floats: '%s' has had a float bias added",
                               value->name);
    if (!tlu_check_unrounded(frame->node, value, source, error))
        return false;
    TluSource *centred = tlu_accumulator_start(frame->arena, source, frame->node);
    if (operand == 0 && frame->is_padded)
        tlu_accumulator_pad(frame->arena, centred);
    factor->lo = enter_bound(frame, operand, centred->lo, fmin);
    factor->hi = enter_bound(frame, operand, centred->hi, fmax);
    return enter_scale(frame, operand, source->scale, factor, error);
}

static double reach_of(const TluFactor *factor) {
    return fmax(-tlu_field_fold(fmin, factor->lo), tlu_field_fold(fmax, factor->hi));
}

// Both return the largest magnitude of a term.
static double sum_weighted(const Frame *frame, const TluFactor *w, const TluFactor *x,
                           TluSource *sum) {
    TluShape shape = w->weights->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = frame->summed & TLU_AXIS(axis) ? 1 : shape.dims[axis];
    TluField *lo = tlu_tensor_new(frame->arena, TLU_FLOAT64, &shape);
    TluField *hi = tlu_tensor_new(frame->arena, TLU_FLOAT64, &shape);
    double largest = tlu_arena_check(frame->arena, NULL) ? tlu_weights_sum(w, x, lo, hi) : 0;
    sum->lo = tlu_field_from_tensor(frame->arena, lo);
    sum->hi = tlu_field_from_tensor(frame->arena, hi);
    return largest * reach_of(x);
}

static const TluField *sum_corner(const Frame *frame, const TluFactor *a, const TluFactor *b,
                                  TluCombine worst) {
    const TluField *ends[] = {a->lo, a->hi, b->lo, b->hi}, *term = NULL;
    for (int corner = 0; corner < 4; corner++) {
        const TluField *product =
            tlu_field_combine(frame->arena, tlu_times, ends[corner / 2], ends[2 + corner % 2]);
        term = term ? tlu_field_combine(frame->arena, worst, term, product) : product;
    }
    return tlu_field_total(frame->arena, term, frame->summed, frame->terms);
}

static double sum_intervals(const Frame *frame, const TluFactor *a, const TluFactor *b,
                            TluSource *sum) {
    sum->lo = sum_corner(frame, a, b, fmin);
    sum->hi = sum_corner(frame, a, b, fmax);
    return reach_of(a) * reach_of(b);
}

// A one-hot operand picks one weight of each sum.
static double sum_picked(const Frame *frame, const TluFactor *w, TluSource *sum) {
    TluAxes axes = frame->summed & ~tlu_field_axes(w->zero, frame->rank);
    const TluField *lo = tlu_tensor_extreme(frame->arena, w->weights, axes, -1),
                   *hi = tlu_tensor_extreme(frame->arena, w->weights, axes, 1);
    sum->lo = tlu_field_reduce(
        frame->arena, fmin, tlu_field_combine(frame->arena, tlu_minus, lo, w->zero), frame->summed);
    sum->hi = tlu_field_reduce(
        frame->arena, fmax, tlu_field_combine(frame->arena, tlu_minus, hi, w->zero), frame->summed);
    return tlu_source_reach(sum) / frame->terms;
}

static double sum_terms(const Frame *frame, const TluFactor *factors, int weighted,
                        TluSource *sum) {
    if (weighted < 0)
        return sum_intervals(frame, &factors[0], &factors[1], sum);
    if (frame->node->op->role == TLU_ROLE_MATMUL && frame->node->inputs[0]->is_one_hot)
        return sum_picked(frame, &factors[1], sum);
    return sum_weighted(frame, &factors[weighted], &factors[!weighted], sum);
}

static double narrowed_product(double a, double b) {
    return tlu_round(a * b, TLU_F32);
}

static bool add_bias(const TluRanges *ranges, const Frame *frame, TluSource *sum, GError **error) {
    TluArena *arena = frame->arena;
    TluValue *value = tlu_node_input(frame->node, 2);
    TluQuantized bias;
    if (!value)
        return true;
    if (!value->is_constant)
        return tlu_unsupported(error, "its bias '%s' is known only at run time", value->name);
    if (!tlu_quantized_constant(ranges, value, &bias, error) ||
        !tlu_fold(ranges->graph, value, error))
        return false;
    TluLayout *align = tlu_layout_new(arena, &value->shape, 1);
    TluShape channels = tlu_shape_filled(frame->ranks[1] - 1, 1);
    channels.dims[0] = value->tensor->count;
    if (frame->enter == enter_conv)
        tlu_layout_reshape(align, &channels);

    const TluField *beta = tlu_field_scalar(arena, tlu_node_float(frame->node, "beta", 1));
    const TluField *wanted = tlu_field_combine(arena, narrowed_product, sum->scale, beta);
    if (bias.integers && tlu_field_is(beta, 1) && tlu_node_float(frame->node, "alpha", 1) == 1 &&
        tlu_field_equal(tlu_layout_push(arena, align, bias.scale, NULL), wanted) &&
        check_constant(ranges, frame, value, &bias, NULL)) {
        const TluField *steps = tlu_field_combine(
            arena, tlu_minus, tlu_field_from_tensor(arena, bias.integers), bias.zero);
        steps = tlu_layout_push(arena, align, steps, NULL);
        sum->lo = tlu_field_combine(arena, tlu_plus, sum->lo, steps);
        sum->hi = tlu_field_combine(arena, tlu_plus, sum->hi, steps);
        sum->bias = TLU_BIAS_ACCUMULATOR;
        sum->bias_steps = steps;
    } else {
        const TluField *offset = tlu_field_from_tensor(arena, value->tensor);
        sum->offset =
            tlu_field_combine(arena, tlu_times, tlu_layout_push(arena, align, offset, NULL), beta);
        sum->bias = TLU_BIAS_OFFSET;
    }
    return true;
}

// Inference has compared the operands' shapes, unless one is of unknown rank.
static bool check_terms(const TluFactor *factors, GError **error) {
    TluShape shape = TLU_SCALAR_SHAPE;
    for (const TluFactor *it = factors; it < factors + 2; it++)
        if (it->weights ? !tlu_shape_broadcast(&shape, &it->weights->shape)
                        : !tlu_shape_broadcast(&shape, &it->lo->shape) ||
                              !tlu_shape_broadcast(&shape, &it->hi->shape))
            return tlu_bad_input(error, "its operands disagree in how many terms each sum has");
    return true;
}

static bool multiply(const TluRanges *ranges, const Frame *frame, TluSource *sum, GError **error) {
    const TluNode *node = frame->node;
    int weighted = node->inputs[1]->is_constant                               ? 1
                   : node->inputs[0]->is_constant && !is_conv_input(frame, 0) ? 0
                                                                              : -1;
    TluFactor factors[2] = {0};
    for (int k = 2; k-- > 0;)
        if (!(k == weighted ? read_weights : read_bounds)(ranges, frame, k, &factors[k], error))
            return false;
    if (!check_terms(factors, error))
        return false;
    if (!(sum_terms(frame, factors, weighted, sum) * frame->terms < TLU_MAX_INTEGER))
        tlu_accumulator_unbound(frame->arena, sum);
    const TluField *alpha = tlu_field_scalar(frame->arena, tlu_node_float(node, "alpha", 1));
    const TluField *scale =
        tlu_field_combine(frame->arena, tlu_times, factors[0].scale, factors[1].scale);
    sum->scale = frame->leave(frame, tlu_field_combine(frame->arena, tlu_times, scale, alpha));
    sum->lo = frame->leave(frame, sum->lo);
    sum->hi = frame->leave(frame, sum->hi);
    return true;
}

const TluSource *tlu_source_product(const TluRanges *ranges, const TluNode *node, GError **error) {
    Frame frame = {.arena = ranges->arena, .node = node};
    bool is_conv = node->op->role == TLU_ROLE_CONV || node->op->role == TLU_ROLE_CONV_TRANSPOSE;
    if (!(is_conv ? frame_conv : frame_matrix)(&frame, error))
        return NULL;
    if (frame.rank > TLU_MAX_RANK) {
        tlu_error_set(error, TLU_UNSUPPORTED, "its operands have more than %d axes",
                      TLU_MAX_RANK - 1);
        return NULL;
    }
    TluType type = node->outputs[0]->type;
    TluSource *sum = tlu_source_integer(ranges->arena, NULL, NULL, NULL);
    bool is_dense = !is_conv && node->inputs[1]->is_constant && frame.ranks[1] <= 2;
    sum->is_accumulator = true;
    sum->kind = is_dense ? TLU_DENSE_SUM : TLU_PRODUCT_SUM;
    sum->precision = tlu_type_is_float(type) ? tlu_type_precision(type) : TLU_F64;
    return multiply(ranges, &frame, sum, error) && add_bias(ranges, &frame, sum, error) ? sum
                                                                                        : NULL;
}
