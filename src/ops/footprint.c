#include "src/ops/footprint.h"

#include <inttypes.h>

#include "src/ops/operand.h"

typedef enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER } AutoPad;

// An attribute with `count` numbers in [least, 2^31), each `absent` by default.
static bool geometry(const TluNode *node, const char *name, int count, int64_t least,
                     int64_t absent, TluList *list, GError **error) {
    if (!tlu_list_from_tensor(tlu_node_tensor(node, name), list, error))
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

// Also works out automatic padding.
static int64_t slide(TluSlide *axis, AutoPad mode, bool ceil_mode, TluFootprint *window) {
    if (axis->input < 0) {
        window->padded |=
            mode >= SAME_UPPER ? axis->kernel > 1 : axis->padding_before + axis->padding_after > 0;
        window->overhangs |= ceil_mode && axis->stride > 1;
        return TLU_UNKNOWN;
    }
    if (mode >= SAME_UPPER) {
        int64_t output = (axis->input + axis->stride - 1) / axis->stride;
        int64_t padding = tlu_slide_excess(axis, output);
        axis->padding_before = (padding + (mode == SAME_LOWER)) / 2;
        axis->padding_after = padding - axis->padding_before;
        window->padded |= padding > 0;
        return output;
    }
    int64_t places = tlu_slide_places(axis, ceil_mode),
            padding = axis->padding_before + axis->padding_after;
    window->padded |= padding > 0;
    window->overhangs |= tlu_slide_excess(axis, places) > padding;
    return places;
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
    int64_t padding = MAX(tlu_slide_places_transposed(axis) - wanted, 0);
    axis->padding_before = (padding + (mode != SAME_UPPER)) / 2;
    axis->padding_after = padding - axis->padding_before;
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
        return tlu_list_from_tensor(tlu_node_tensor(node, "kernel_shape"), kernel, error);
    kernel->count = weights->rank - 2;
    for (int i = 0; i < kernel->count; i++)
        kernel->at[i] = weights->dims[i + 2];
    return true;
}

bool tlu_footprint_sliding(const TluNode *node, const TluShape *kernel, TluFootprint *window,
                           GError **error) {
    static const char *const MODES[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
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
         !tlu_operand_choice(node, "auto_pad", MODES, &mode, error)) ||
        !geometry(node, "strides", n, 1, 1, &strides, error) ||
        !geometry(node, "dilations", n, 1, 1, &dilations, error) ||
        !geometry(node, "pads", 2 * n, 0, 0, &pads, error) ||
        !geometry(node, "output_padding", n, 0, 0, &extra, error) ||
        !geometry(node, "output_shape", n, 1, 0, &fixed, error))
        return false;

    *window = (TluFootprint){.output = input,
                             .axes = TLU_AXIS(input.rank) - TLU_AXIS(2),
                             .taps = 1,
                             .rounds_up = mode < SAME_UPPER && tlu_node_int(node, "ceil_mode", 0)};
    for (int i = 0; i < n; i++) {
        TluSlide axis = {input.dims[i + 2], size.at[i],     strides.at[i], dilations.at[i],
                         pads.at[i],        pads.at[n + i], extra.at[i]};
        if (!check_axis(node, &axis, (AutoPad)mode, window, error))
            return false;
        int64_t *output = &window->output.dims[i + 2];
        if (node->op->role != TLU_ROLE_CONV_TRANSPOSE) {
            *output = slide(&axis, (AutoPad)mode, window->rounds_up, window);
            window->may_miss |= may_miss(&axis, (AutoPad)mode);
        } else {
            *output = spread(&axis, (AutoPad)mode, fixed.at[i]);
        }
        window->slides[i] = axis;
        if (axis.input < 0 && mode >= SAME_UPPER)
            window->padding = mode == SAME_UPPER ? TLU_PADS_SAME_UPPER : TLU_PADS_SAME_LOWER;
        if (*output == 0)
            return tlu_bad_input(error, "its input %s is smaller than its kernel",
                                 tlu_shape_text(&input).text);
    }
    return true;
}

TluSliding tlu_footprint_attributes(const TluFootprint *window, int64_t groups) {
    TluSliding sliding = {groups, window->padding, .rounds_up = window->rounds_up};
    memcpy(sliding.slides, window->slides, sizeof sliding.slides);
    return sliding;
}

static bool reduced_axes(TluGraph *graph, const TluNode *node, TluAxes *axes, GError **error) {
    int rank = node->inputs[0]->shape.rank;
    TluList list;
    if (g_str_has_prefix(node->op_type, "Global")) {
        *axes = rank > 2 ? TLU_AXIS(rank) - TLU_AXIS(2) : 0;
        return true;
    }
    if (!tlu_operand_list(graph, node, "axes", 1, &list, error) ||
        !tlu_axes(&list, rank, axes, error))
        return false;
    if (list.count <= 0 && !tlu_node_int(node, "noop_with_empty_axes", 0))
        *axes = TLU_AXIS(rank) - 1;
    return true;
}

bool tlu_footprint_of(TluGraph *graph, const TluNode *node, TluFootprint *window, GError **error) {
    if (!g_str_has_prefix(node->op_type, "Global") && g_str_has_suffix(node->op_type, "Pool"))
        return tlu_footprint_sliding(node, NULL, window, error);
    const TluShape *input = &node->inputs[0]->shape;
    if (input->rank < 0)
        return tlu_unsupported(error, "the rank of its input is unknown");
    *window = (TluFootprint){.whole = true};
    if (!reduced_axes(graph, node, &window->axes, error))
        return false;
    TluShape covered = {0}, *output = &window->output;
    for (int axis = 0; axis < input->rank; axis++) {
        bool reduced = window->axes & TLU_AXIS(axis);
        if (reduced)
            covered.dims[covered.rank++] = input->dims[axis];
        if (!reduced || tlu_node_int(node, "keepdims", 1))
            output->dims[output->rank++] = reduced ? 1 : input->dims[axis];
    }
    window->taps = tlu_shape_count(&covered);
    return true;
}

bool tlu_footprint_check_divisor(const TluNode *node, const TluFootprint *window, GError **error) {
    if (window->taps < 0)
        return tlu_unsupported(error, "the shape of its input is unknown");
    if (window->overhangs || (window->padded && !tlu_node_int(node, "count_include_pad", 0)))
        return tlu_unsupported(error, "it divides by less at the borders than elsewhere; export it "
                                      "with count_include_pad=1 and ceil_mode=0");
    return true;
}
