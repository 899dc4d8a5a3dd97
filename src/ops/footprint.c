#include "src/ops/footprint.h"

#include <inttypes.h>

#include "src/ops/operand.h"

typedef enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER } AutoPad;

// An attribute with `count` numbers in [least, 2^31), each `absent` by default.
static bool geometry(const TluNode *node, const char *name, int count, int64_t least,
                     int64_t absent, TluList *list, GError **error) {
    if (!tlu_operand_list(NULL, node, name, TLU_NO_INPUT, list, error))
        return false;
    if (list->count > 0 && list->count != count)
        return tlu_bad_input(error, "'%s' has %d numbers, not %d", name, list->count, count);
    for (int i = 0; i < count; i++) {
        if (list->count <= 0)
            list->at[i] = absent;
        else if (list->at[i] < least || list->at[i] > INT32_MAX)
            return tlu_bad_input(error, "'%s' cannot hold %" PRId64, name, list->at[i]);
    }
    return true;
}

// Splits padding between the two ends of the axis, the odd element going before or after.
static void share_padding(TluSlide *axis, int64_t padding, bool is_more_before) {
    axis->padding_before = (padding + is_more_before) / 2;
    axis->padding_after = padding - axis->padding_before;
}

// The extent after a convolution or a pool. This also works out automatic padding.
static int64_t slide(TluSlide *axis, AutoPad mode, TluFootprint *window) {
    bool is_same = mode >= SAME_UPPER, rounds_up = window->sliding.rounds_up;
    if (is_same && axis->input >= 0)
        share_padding(axis, tlu_slide_excess(axis, (axis->input + axis->stride - 1) / axis->stride),
                      mode == SAME_LOWER);
    int64_t padding = axis->padding_before + axis->padding_after;
    window->padded |= is_same && axis->input < 0 ? axis->kernel > 1 : padding > 0;
    int64_t places = axis->input < 0 ? TLU_UNKNOWN : tlu_slide_places(axis, rounds_up);
    window->overhangs |=
        places < 0 ? rounds_up && axis->stride > 1 : tlu_slide_excess(axis, places) > padding;
    return places;
}

static bool is_pointwise(const TluSlide *axis) {
    return axis->kernel == 1 && axis->stride == 1 && !axis->padding_before && !axis->padding_after;
}

// Wide padding can hold a whole window, and dilated taps can straddle a short input.
static bool may_miss(const TluSlide *axis, AutoPad mode) {
    bool straddles = axis->kernel > 1 && axis->dilation > MAX(axis->input, 1);
    return MAX(axis->padding_before, axis->padding_after) >= tlu_slide_span(axis) ||
           (straddles && (mode >= SAME_UPPER || axis->padding_before > 0));
}

// The extent after a transposed convolution. If that is `wanted`, or follows from SAME padding,
// this also works out what is cut from each end.
static int64_t spread(TluSlide *axis, AutoPad mode, int64_t wanted) {
    if (axis->input < 0 || (!wanted && mode < SAME_UPPER))
        return wanted ? wanted : axis->input < 0 ? TLU_UNKNOWN : tlu_slide_places_transposed(axis);
    wanted = wanted ? wanted : axis->input * axis->stride;
    axis->padding_before = axis->padding_after = 0;
    share_padding(axis, MAX(tlu_slide_places_transposed(axis) - wanted, 0), mode != SAME_UPPER);
    return wanted;
}

// What makes onnxruntime place the windows otherwise than ONNX's specification does, or NULL.
static const char *dispute(const TluNode *node, const TluSlide *axis, AutoPad mode) {
    TluRole role = node->op->role;
    if (mode != NOT_SET && axis->padding_before + axis->padding_after > 0)
        return "both auto_pad and pads";
    if (mode < SAME_UPPER || role == TLU_ROLE_CONV)
        return NULL;
    if (role == TLU_ROLE_CONV_TRANSPOSE)
        return tlu_slide_span(axis) + axis->extra < axis->stride &&
                       !tlu_node_tensor(node, "output_shape")
                   ? "SAME padding and a stride above its kernel"
                   : NULL;
    return axis->dilation > 1 ? "SAME padding and dilations" : NULL;
}

static bool check_axis(const TluNode *node, const TluSlide *axis, AutoPad mode,
                       TluFootprint *window, GError **error) {
    if (axis->kernel < 1 || axis->kernel > INT32_MAX || axis->input > INT32_MAX ||
        __builtin_mul_overflow(window->taps, axis->kernel, &window->taps))
        return tlu_bad_input(error, "its kernel or its input is empty or enormous");
    const char *cause = dispute(node, axis, mode);
    return !cause ||
           tlu_bad_input(error,
                         "it has %s, for which onnxruntime and ONNX's specification give "
                         "different results; export it with explicit pads, and no auto_pad",
                         cause);
}

static bool kernel_shape(const TluNode *node, const TluShape *weights, TluList *kernel,
                         GError **error) {
    if (!weights)
        return tlu_operand_list(NULL, node, "kernel_shape", TLU_NO_INPUT, kernel, error);
    kernel->count = weights->rank - 2;
    for (int i = 0; i < kernel->count; i++)
        kernel->at[i] = weights->dims[i + 2];
    return true;
}

bool tlu_footprint_sliding(const TluNode *node, const TluShape *kernel, TluFootprint *window,
                           GError **error) {
    TluList size, strides, dilations, pads, extra, fixed;
    TluShape input = node->inputs[0]->shape;
    int mode = NOT_SET;
    if (!kernel_shape(node, kernel, &size, error) || !tlu_rank_check(size.count + 2, error))
        return false;
    int n = size.count;
    if (input.rank < 0)
        input = tlu_shape_filled(MAX(n, 0) + 2, TLU_UNKNOWN);
    if (n < 1 || input.rank != n + 2)
        return tlu_bad_input(error, "its kernel does not fit an input of shape %s",
                             tlu_shape_text(&input).text);
    if ((*tlu_node_text(node, "auto_pad", "") &&
         !tlu_operand_choice(node, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER", &mode,
                             error)) ||
        !geometry(node, "strides", n, 1, 1, &strides, error) ||
        !geometry(node, "dilations", n, 1, 1, &dilations, error) ||
        !geometry(node, "pads", 2 * n, 0, 0, &pads, error) ||
        !geometry(node, "output_padding", n, 0, 0, &extra, error) ||
        !geometry(node, "output_shape", n, 1, 0, &fixed, error))
        return false;

    *window =
        (TluFootprint){.output = input, .axes = TLU_AXIS(input.rank) - TLU_AXIS(2), .taps = 1};
    window->mixed = ~TLU_AXIS(0);
    window->sliding.groups = tlu_node_int(node, "group", 1);
    window->sliding.rounds_up = mode < SAME_UPPER && tlu_node_int(node, "ceil_mode", 0);
    for (int i = 0; i < n; i++) {
        TluSlide axis = {input.dims[i + 2], size.at[i],     strides.at[i], dilations.at[i],
                         pads.at[i],        pads.at[n + i], extra.at[i]};
        if (!check_axis(node, &axis, (AutoPad)mode, window, error))
            return false;
        int64_t *output = &window->output.dims[i + 2];
        if (node->op->role != TLU_ROLE_CONV_TRANSPOSE) {
            *output = slide(&axis, (AutoPad)mode, window);
            window->may_miss |= may_miss(&axis, (AutoPad)mode);
            window->mixed &= is_pointwise(&axis) ? ~TLU_AXIS(i + 2) : TLU_ALL_AXES;
        } else {
            *output = spread(&axis, (AutoPad)mode, fixed.at[i]);
        }
        window->sliding.slides[i] = axis;
        if (axis.input < 0 && mode >= SAME_UPPER)
            window->sliding.padding =
                mode == SAME_UPPER ? TLU_PADS_SAME_UPPER : TLU_PADS_SAME_LOWER;
        if (*output == 0)
            return tlu_bad_input(error, "its input %s is smaller than its kernel",
                                 tlu_shape_text(&input).text);
    }
    return true;
}

bool tlu_footprint_of(TluGraph *graph, const TluNode *node, TluFootprint *window, GError **error) {
    bool is_global = g_str_has_prefix(node->op_type, "Global");
    if (!is_global && g_str_has_suffix(node->op_type, "Pool"))
        return tlu_footprint_sliding(node, NULL, window, error);
    const TluShape *input = &node->inputs[0]->shape;
    TluAxisList listed = {0};
    if (input->rank < 0)
        return tlu_unsupported(error, "the rank of its input is unknown");
    if (!is_global && !tlu_operand_axes(graph, node, "axes", 1, input->rank, &listed, error))
        return false;
    TluAxes axes = listed.given;
    if (!axes && !tlu_node_int(node, "noop_with_empty_axes", 0))
        axes = (TLU_AXIS(input->rank) - 1) & ~(is_global ? TLU_AXIS(0) | TLU_AXIS(1) : 0);
    TluShape covered = tlu_shape_reduced(input, ~axes, false);
    *window = (TluFootprint){.axes = axes, .mixed = axes, .whole = true};
    window->taps = tlu_shape_count(&covered);
    window->output = tlu_shape_reduced(input, axes, tlu_node_int(node, "keepdims", 1));
    return true;
}

bool tlu_footprint_check_divisor(const TluNode *node, const TluFootprint *window, GError **error) {
    if (window->taps < 0)
        return tlu_unsupported(error, "the shape of its input is unknown");
    if (window->overhangs ||
        (window->padded && !window->is_even && !tlu_node_int(node, "count_include_pad", 0)))
        return tlu_unsupported(error, "it divides by less at the borders than elsewhere; export it "
                                      "with count_include_pad=1 and ceil_mode=0");
    return true;
}

// For each position along one axis of a pool's output, the kernel's length divided by the number of
// elements that the pool really averages there.
static const TluField *border_gain(TluArena *arena, const TluSlide *slide, int64_t places,
                                   int inner_axes, bool counts_padding) {
    TluShape shape = tlu_shape_along(inner_axes + 1, places);
    TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    int64_t first = counts_padding ? 0 : slide->padding_before;
    int64_t end =
        slide->padding_before + slide->input + (counts_padding ? slide->padding_after : 0);
    for (int64_t i = 0; i < field->count; i++) {
        int64_t early = MAX(first - i * slide->stride + slide->dilation - 1, 0) / slide->dilation;
        int64_t reached = (end - i * slide->stride + slide->dilation - 1) / slide->dilation;
        tlu_field_values(field)[i] =
            (double)slide->kernel / (double)MAX(MIN(reached, slide->kernel) - early, 1);
    }
    return field;
}

const TluField *tlu_footprint_make_even(TluArena *arena, const TluNode *node,
                                        TluFootprint *window) {
    const TluField *gain = tlu_field_scalar(arena, 1);
    for (int i = 0, n = window->output.rank - 2; i < n; i++) {
        TluSlide *slide = &window->sliding.slides[i];
        int64_t places = window->output.dims[i + 2];
        gain = tlu_field_combine(arena, tlu_times, gain,
                                 border_gain(arena, slide, places, n - 1 - i,
                                             tlu_node_int(node, "count_include_pad", 0)));
        slide->padding_after = MAX(tlu_slide_excess(slide, places) - slide->padding_before, 0);
    }
    window->sliding.rounds_up = window->overhangs = false;
    window->padded = window->is_even = true;
    return gain;
}
