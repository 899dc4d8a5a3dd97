// The pools and the reductions.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/rescale.h"
#include "src/ops/tflite/window.h"

static TluLiteWindow pool_window(TluSplice *splice, const TluValue *x) {
    return tlu_lite_window(splice, &x->shape, tlu_node_int(splice->origin, "filter_h", 0),
                           tlu_node_int(splice->origin, "filter_w", 0));
}

static TluValue *pool(TluSplice *splice, TluValue *x, const TluLiteWindow *window, bool sums) {
    TluAttribute attributes[TLU_LITE_WINDOW_ATTRIBUTES + 1] = {
        [TLU_LITE_WINDOW_ATTRIBUTES] = tlu_splice_int(splice, "count_include_pad", 1)};
    tlu_lite_window_attributes(splice, window, attributes);
    x = tlu_splice(splice, "MaxPool", sums ? &TLU_SUM_POOL : NULL,
                   TLU_INPUTS(tlu_splice_channels(splice, x, true)), attributes,
                   TLU_LITE_WINDOW_ATTRIBUTES + sums, sums ? TLU_INT64 : x->type);
    return tlu_splice_channels(splice, x, false);
}

// A pool works on the raw integers, whatever the scales of its input and its output.
TluValue *tlu_lite_max_pool(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    TluLiteWindow window = pool_window(splice, x.value);
    return tlu_lite_clamp(splice, pool(splice, x.value, &window, false),
                          tlu_lite_activation(splice, y));
}

// For each place along the rows or the columns, how many taps of its window lie in the image.
static TluValue *count_taps(TluSplice *splice, const TluLiteWindow *window, int k, int64_t extent) {
    TluShape shape = tlu_shape_along(3 - k, window->places[k]);
    TluTensor *counts = tlu_tensor_new(splice->graph->arena, TLU_INT64, &shape);
    for (int64_t i = 0; i < counts->count; i++) {
        int64_t first = i * window->strides[k] - window->pads[k];
        ((int64_t *)counts->data)[i] = MIN(first + window->kernel[k], extent) - MAX(first, 0);
    }
    return tlu_splice_tensor(splice, tlu_tensor_compact(splice->graph->arena, counts));
}

// Where the count varies, the division is no site, since each place would be a cell of its own.
TluValue *tlu_lite_average_pool(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    TluLiteWindow window = pool_window(splice, x.value);
    TluValue *sum = pool(splice, x.value, &window, true);
    if (splice->error)
        return NULL;
    TluValue *rows = count_taps(splice, &window, 0, x.value->shape.dims[1]),
             *columns = count_taps(splice, &window, 1, x.value->shape.dims[2]);
    TluStaging it = tlu_stage_start(splice, NULL);
    TluRef total = tlu_stage_take(&it, sum), count = tlu_stage_take(&it, rows);
    count = tlu_emit2(it.builder, TLU_MUL, count, tlu_stage_take(&it, columns));
    TluRef half = tlu_emit1(it.builder, TLU_FLOOR, tlu_emit_with(it.builder, TLU_DIV, count, 2));
    TluRef nudged = tlu_emit2(it.builder, TLU_ADD, tlu_emit1(it.builder, TLU_ABS, total), half);
    tlu_stage_hold(&it, nudged, 32, "the size of its sum");
    TluRef mean = tlu_emit_away(it.builder, tlu_emit2(it.builder, TLU_DIV, total, count));
    bool is_uniform = rows->tensor->count == 1 && columns->tensor->count == 1;
    return (is_uniform ? tlu_stage_site : tlu_stage_compute)(
        &it, tlu_emit_into(it.builder, mean, tlu_lite_activation(splice, y)), y.type);
}

// TFLite allows an axis to be listed twice, and reduces nothing if none is listed.
static TluValue *reduce(TluSplice *splice, const char *op_type, TluValue *x, TluType type) {
    TluList given = tlu_lite_list(splice, splice->origin->inputs[1]), axes = {0};
    TluAxes seen = 0;
    for (int i = 0, axis; i < given.count && !splice->error &&
                          tlu_axis(given.at[i], x->shape.rank, &axis, &splice->error);
         i++) {
        axes.at[axes.count] = axis;
        axes.count += !(seen & TLU_AXIS(axis));
        seen |= TLU_AXIS(axis);
    }
    TluAttribute attributes[] = {
        tlu_splice_ints(splice, "axes", axes.at, axes.count),
        tlu_splice_int(splice, "keepdims", tlu_node_int(splice->origin, "keep_dims", 0)),
        tlu_splice_int(splice, "noop_with_empty_axes", 1)};
    return tlu_splice(splice, op_type, TLU_INPUTS(x), attributes, G_N_ELEMENTS(attributes), type);
}

// The kernel divides the mantissa by the count, and truncates.
static TluMultiplier divided(TluMultiplier it, int64_t count) {
    int shift =
        MIN(MIN((int)g_bit_storage((gulong)count) - 1, 32), TLU_MANTISSA_BITS + it.exponent);
    return (TluMultiplier){(it.mantissa << shift) / count, it.exponent - shift};
}

TluValue *tlu_lite_mean_or_sum(TluSplice *splice, const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    TluValue *sum = reduce(splice, "ReduceSum", tlu_lite_term(splice, x.value, x.zero), TLU_INT64);
    if (splice->error)
        return NULL;
    bool is_mean = g_str_equal(node->op_type, "MEAN");
    int64_t count = is_mean ? tlu_shape_count(&x.value->shape) / tlu_shape_count(&sum->shape) : 1;
    double ratio = (double)x.scale / y.scale;
    TluMultiplier multiplier = divided(tlu_lite_multiplier(splice, ratio), count);
    TluRescaling how =
        tlu_lite_rescaling(splice, ratio / (double)count, y, tlu_lite_type_range(y.type));
    how.multiplier = is_mean ? &multiplier : NULL;
    return tlu_lite_rescale(splice, sum, how);
}

// REDUCE_MAX and REDUCE_MIN work on raw integers, and REDUCE_PROD is known only for shapes.
TluValue *tlu_lite_extreme(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    bool multiplies = g_str_has_suffix(node->op_type, "PROD");
    if (multiplies && tlu_lite_scale(node, 0) != 0)
        return tlu_splice_refuse(splice, "a product along an axis has no table");
    return reduce(splice,
                  multiplies                               ? "ReduceProd"
                  : g_str_has_suffix(node->op_type, "MAX") ? "ReduceMax"
                                                           : "ReduceMin",
                  x, x->type);
}

TluValue *tlu_lite_arg_extreme(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluAttribute attributes[] = {
        tlu_splice_int(splice, "axis", tlu_lite_axis(splice, node->inputs[1], x->shape.rank)),
        tlu_splice_int(splice, "keepdims", 0)};
    x = tlu_splice(splice, g_str_has_suffix(node->op_type, "MAX") ? "ArgMax" : "ArgMin",
                   TLU_INPUTS(x), attributes, G_N_ELEMENTS(attributes));
    return tlu_splice(splice, "Cast", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "to", node->outputs[0]->type)));
}
