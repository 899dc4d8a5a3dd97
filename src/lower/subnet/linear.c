// Pools, products and linear resizes whose operand is not quantized, or has several scales.
#include <math.h>

#include "src/graph/packed.h"
#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/lower/source.h"
#include "src/lower/subnet/arithmetic.h"
#include "src/lower/subnet/envelope.h"
#include "src/lower/subnet/kinds.h"
#include "src/lower/subnet/operand.h"
#include "src/ops/fold.h"
#include "src/ops/resize.h"

// The operand at one scale along `axes`, and with no offset unless that may stay.
static const TluSource *even_along(const TluEmitter *emitter, const TluValue *value,
                                   const TluSource *x, TluAxes axes, bool keeps_offset,
                                   double tolerance) {
    int rank = value->shape.rank;
    TluAxes varying = tlu_field_axes(x->zero, rank) | tlu_field_axes(x->scale, rank) |
                      tlu_field_axes(x->offset, rank);
    if (!(varying & axes) && tlu_field_fold(fmin, x->scale) > 0 &&
        (keeps_offset || tlu_field_is(x->offset, 0)))
        return x;
    return tlu_source_regrid(emitter, value, x,
                             tlu_common_step(emitter->arena, &x, 1, true, tolerance));
}

static double times_floor(double a, double b) {
    return floor(a * b);
}

static double times_ceiling(double a, double b) {
    return ceil(a * b);
}

// `y` is `factor` times a weighted mean of x along `axes`, and so cannot leave the bounds of that.
// Saying so keeps the bounds, and so the cells, from varying with the place.
static TluNetNode *clamp_to_mean(const TluEmitter *emitter, const TluValue *like, TluNetNode *y,
                                 TluBounds x, TluAxes axes, double factor) {
    const TluField *times = tlu_field_scalar(emitter->arena, factor);
    x = tlu_bounds_combine(emitter->arena, times_floor, times_ceiling,
                           tlu_bounds_merge(emitter->arena, x, like->shape.rank, axes),
                           (TluBounds){times, times});
    return tlu_emit_clamped(emitter, like, y, x);
}

// A mean that divides by less at the borders is the even one times a gain for each place. The gains
// have a common denominator, so the sums are multiplied by whole numbers.
static const TluSource *uneven_mean(const TluEmitter *emitter, const TluNode *node,
                                    const TluSource *x, TluFootprint *window, double tolerance,
                                    GError **error) {
    TluArena *arena = emitter->arena;
    const TluValue *output = node->outputs[0];
    const TluField *gain = tlu_footprint_make_even(arena, node, window);
    TluSource bare = *x; // unless the padding counts, the mean of an offset is that offset
    bare.offset = emitter->zero->tensor;
    const TluSource *mean = tlu_source_pool_of(emitter, node, &bare, window, error);
    if (!mean)
        return NULL;
    double scale = tlu_field_fold(fmax, mean->scale);
    const TluSource *sum =
        tlu_source_affine(emitter, tlu_source_new(emitter, mean->x, NULL), gain, bare.offset);
    double step = tlu_common_step(arena, &sum, 1, false, tolerance / scale);
    sum = tlu_source_regrid(emitter, output, sum, step);
    TluBounds terms =
        tlu_bounds_combine(arena, fmin, fmax, tlu_bounds_less(arena, x->bounds, x->zero),
                           tlu_bounds_between(arena, 0, 0));
    TluSource *result = tlu_source_with(
        emitter, mean,
        clamp_to_mean(emitter, output, sum->x, terms, window->axes, (double)window->taps / step));
    result->scale = tlu_field_combine(arena, tlu_times, mean->scale, tlu_field_scalar(arena, step));
    result->offset = x->offset;
    result->slack = x->slack + sum->slack * scale;
    return result;
}

const TluSource *tlu_subnet_pool(TluPartition *partition, const TluNode *node, double tolerance,
                                 GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    TluValue *input = node->inputs[0];
    TluFootprint window;
    if (!tlu_footprint_of(emitter->graph, node, &window, NULL) || window.taps < 1 ||
        window.may_miss)
        return NULL;
    double own = node->op->role == TLU_ROLE_SUM ? tolerance / (double)window.taps : tolerance;
    const TluSource *x = tlu_subnet_operand(partition, input, own, error);
    if (!x)
        return NULL;
    bool is_mean = node->op->role == TLU_ROLE_MEAN;
    bool adds_zeros = window.padded && (is_mean ? tlu_node_int(node, "count_include_pad", 0)
                                                : node->op->role == TLU_ROLE_SUM);
    x = even_along(emitter, input, x, window.axes, !adds_zeros, own);
    if (is_mean && !tlu_footprint_check_divisor(node, &window, NULL))
        return uneven_mean(emitter, node, x, &window, tolerance, error);
    return tlu_source_pool_of(emitter, node, x, &window, error);
}

// The most weights behind any one result.
static double terms_of(const TluNode *node) {
    const TluShape *own = &node->inputs[1]->shape, *result = &node->outputs[0]->shape;
    int64_t results = node->op->role <= TLU_ROLE_CONV_TRANSPOSE ? result->dims[1]
                      : own->rank > 1                           ? result->dims[result->rank - 1]
                                                                : 1;
    return (double)tlu_shape_count(own) / (double)results;
}

// At least the sum of the magnitudes of those weights.
static double gain_of(const TluEmitter *emitter, const TluNode *node, const TluSource *weights) {
    TluInterval range = tlu_source_range(emitter->arena, weights);
    return fmax(-range.lo, range.hi) * terms_of(node) * fabs(tlu_node_float(node, "alpha", 1));
}

// The weights, if they are quantized in blocks. No others are folded to find that out.
static const TluTensor *blocked_weights(const TluEmitter *emitter, const TluNode *node) {
    const TluValue *stored = node->inputs[1];
    while (stored->is_constant && !stored->tensor &&
           (stored->layout || tlu_node_is_identity(stored->producer)))
        stored = stored->producer->inputs[0];
    return stored->tensor && tlu_tensor_has_blocks(stored->tensor)
               ? tlu_fold(emitter->graph, node->inputs[1], NULL)
               : NULL;
}

// The scale of such weights varies along the sum, so they are all rounded to one fine step.
static const TluSource *blocked_product(TluPartition *partition, const TluNode *node,
                                        const TluTensor *weights, double tolerance,
                                        GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluSource *x = emitter->sources[node->inputs[0]->id];
    if (!x || tolerance == 0)
        return tlu_error_set(
            error, TLU_UNSUPPORTED,
            x ? "its weights are quantized in blocks; integers can stand in for that only where it leads to quantizers, and tables are not all rounded"
              : "it computes on floats: its weights are quantized in blocks, but its input is not quantized");
    TluInterval range = tlu_source_range(emitter->arena, x);
    double gain =
        fmax(-range.lo, range.hi) * terms_of(node) * fabs(tlu_node_float(node, "alpha", 1));
    double step = tlu_power_below(fmin(2 * tolerance / gain, 1));
    TluValue rounded = {node->inputs[1]->name, .id = node->inputs[1]->id},
             *inputs[] = {node->inputs[0], &rounded};
    const TluTensor *integers = tlu_packed_rounded(emitter->arena, weights, 1 / step);
    if (!integers)
        return NULL;
    tlu_value_set_constant(&rounded, integers);
    TluNode like = *node;
    like.inputs = inputs;
    like.input_count = 2;
    emitter->integers[rounded.id] = NULL; // another product may have needed another step
    const TluSource *sum = tlu_source_product(emitter, &like, error);
    const TluField *bias = sum ? tlu_product_bias(emitter, node, error) : NULL;
    if (!bias)
        return NULL;
    TluSource *result = (TluSource *)tlu_source_affine(
        emitter, tlu_envelope_narrow(partition, node->outputs[0], sum),
        tlu_field_scalar(emitter->arena, step), bias);
    result->slack = gain * step / 2;
    return result;
}

// A product by constant weights, of a source whose scale varies along the axis that is summed.
const TluSource *tlu_subnet_product(TluPartition *partition, const TluNode *node, double tolerance,
                                    GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    TluValue *input = node->inputs[0];
    const TluSource **source = &emitter->sources[input->id], *own = *source, *weights = NULL;
    if (blocked_weights(emitter, node))
        return blocked_product(partition, node, blocked_weights(emitter, node), tolerance, error);
    if (!own || own->slack > 0 || own->scale->count == 1 || !tlu_field_is(own->offset, 0) ||
        own->precision > TLU_F32 || !node->inputs[1]->is_constant ||
        !tlu_source_of(emitter, node->inputs[1], TLU_ALL_AXES, &weights, error) || !weights)
        return NULL;
    // Each bit of the operand costs time to run, so it gets no more than the tolerance needs.
    double gain = gain_of(emitter, node, weights);
    TluSource even =
        *tlu_source_regrid(emitter, input, own,
                           tlu_common_step(emitter->arena, &own, 1, false, 16 * tolerance / gain));
    double slack = even.slack * gain;
    if (slack > 0 && tolerance == 0)
        return NULL;
    even.slack = 0;
    *source = &even;
    const TluSource *sum = tlu_source_product(emitter, node, error);
    *source = own;
    TluSource *result = sum ? tlu_source_with(emitter, sum, sum->x) : NULL;
    if (result)
        result->slack = slack;
    return result;
}

static double place_of(const TluResize *resize, int axis, int64_t i) {
    return fmin(fmax(tlu_resize_point(resize, axis, i), 0), (double)resize->from.dims[axis] - 1);
}

// The places are fractions, which a runtime has only to within float32's rounding. This finds the
// least denominator that gives them all that closely.
static double denominator_of(const TluResize *resize, int axis) {
    double rounding = (double)resize->from.dims[axis] * 0x1p-22;
    for (int64_t parts = 1;; parts++) {
        int64_t i = 0;
        while (i < resize->to.dims[axis] &&
               fabs(remainder(place_of(resize, axis, i) * (double)parts, 1)) <=
                   rounding * (double)parts)
            i++;
        if (i == resize->to.dims[axis])
            return (double)parts;
    }
}

// `like` has the shape after this axis has been resized. Returns the weighted sums of neighbours.
static TluNetNode *interpolate(const TluEmitter *emitter, const TluValue *like, TluNetNode *x,
                               const TluResize *resize, int axis, double parts) {
    int64_t count = resize->to.dims[axis];
    TluShape along = tlu_shape_along(resize->to.rank - axis, count);
    TluField *weights = tlu_tensor_new(emitter->arena, TLU_FLOAT64, &along);
    TluComputation it = tlu_compute_start(emitter);
    TluRef neighbours[2];
    for (int k = 0; k < 2; k++) {
        TluTensor *places = tlu_tensor_new(emitter->arena, TLU_INT64, &(TluShape){1, {count}});
        for (int64_t i = 0; i < MIN(places->count, weights->count); i++) {
            double at = rint(place_of(resize, axis, i) * parts);
            ((int64_t *)places->data)[i] = (int64_t)(k ? ceil : floor)(at / parts);
            tlu_field_values(weights)[i] = fmod(at, parts);
        }
        neighbours[k] = tlu_compute_take(
            &it, TLU_EMIT(emitter, tlu_node_like(like, TLU_NET_TAKE), .variant = TLU_TAKE_RESIZE,
                          TLU_OPERANDS(x, NULL, tlu_emit_constant(emitter, TLU_INT64, places)),
                          TLU_ATTRIBUTES(axis, 0, 0, TLU_BORDER_EDGE)));
    }
    TluRef weight = tlu_compute_constant(&it, weights);
    TluRef rest = tlu_emit2(it.builder, TLU_SUB, tlu_emit_literal(it.builder, parts), weight);
    TluRef before = tlu_emit2(it.builder, TLU_MUL, neighbours[0], rest),
           after = tlu_emit2(it.builder, TLU_MUL, neighbours[1], weight);
    return tlu_compute_finish(&it, like, tlu_emit2(it.builder, TLU_ADD, before, after));
}

const TluSource *tlu_subnet_resize(TluPartition *partition, const TluNode *node, double tolerance,
                                   GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    TluValue *input = node->inputs[0], like = *node->outputs[0];
    TluResize resize;
    if (!tlu_resize_of(emitter->graph, (TluNode *)node, &resize, NULL) ||
        tlu_shape_count(&resize.from) < 1)
        return NULL;
    if (tlu_node_int(node, "antialias", 0))
        return tlu_error_set(
            error, TLU_UNSUPPORTED,
            "it smooths against aliasing, which tluforge cannot follow; export it with antialias=0");
    const TluSource *x = tlu_subnet_operand(partition, input, tolerance, error);
    if (!x)
        return NULL;
    x = even_along(emitter, input, x, node->axes, true, tolerance);
    TluNetNode *y =
        tlu_emit_offset(emitter, tlu_emit_fit(emitter, x->x, input), TLU_ADD_MINUS, x->zero);
    double divisor = 1;
    like.shape = input->shape;
    for (int axis = 0; axis < like.shape.rank; axis++) {
        if (!(node->axes & TLU_AXIS(axis)))
            continue;
        double parts = denominator_of(&resize, axis);
        like.shape.dims[axis] = resize.to.dims[axis];
        y = interpolate(emitter, &like, y, &resize, axis, parts);
        divisor *= parts;
    }
    y = clamp_to_mean(emitter, &like, y, tlu_bounds_less(emitter->arena, x->bounds, x->zero),
                      node->axes, divisor);
    TluSource *result = tlu_accumulator_new(emitter, node, y);
    result->scale = tlu_field_combine(emitter->arena, tlu_over, x->scale,
                                      tlu_field_scalar(emitter->arena, divisor));
    result->offset = x->offset;
    result->slack = x->slack;
    return result;
}
