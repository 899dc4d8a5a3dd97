// The ops that only move elements. Each row describes its op as a TluLayout.
#include <inttypes.h>
#include <math.h>

#include "src/ops/operand.h"
#include "src/ops/resize.h"

static const TluShape *data_shape(const TluNode *node) {
    return &node->inputs[0]->shape;
}

static TluLayout *start(TluGraph *graph, const TluNode *node, int moves) {
    return tlu_layout_new(graph->arena, data_shape(node), moves);
}

static bool finish_output(const TluNode *node, TluValue *output, const TluLayout *layout) {
    tlu_value_describe(output, node->inputs[0]->type, tlu_layout_shape(layout));
    output->layout = layout;
    return true;
}

static bool finish(const TluNode *node, const TluLayout *layout) {
    return finish_output(node, node->outputs[0], layout);
}

static bool reshape_to(TluGraph *graph, const TluNode *node, TluShape shape) {
    TluLayout *layout = start(graph, node, 1);
    tlu_layout_reshape(layout, &shape);
    return finish(node, layout);
}

// All that is known is that each output element is some input element.
static bool shuffle_to(TluGraph *graph, const TluNode *node, TluShape shape) {
    TluLayout *layout = start(graph, node, 1);
    tlu_layout_shuffle(layout, &shape);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            finish_output(node, node->outputs[i], layout);
    return true;
}

static bool is_vague(const TluNode *node) {
    return data_shape(node)->rank < 0 || !tlu_operands_are_fixed(node);
}

static bool infer_vague(TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    return shuffle_to(graph, node, TLU_UNKNOWN_SHAPE);
}

// a * b, unknown if either is or it overflows.
static int64_t times(int64_t a, int64_t b) {
    return tlu_shape_count(&(TluShape){2, {a, b}});
}

static bool infer_reshape(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node);
    TluList list;
    if (!tlu_operands_are_fixed(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_list(graph, node, NULL, 1, &list, error) || !tlu_rank_check(list.count, error))
        return false;
    TluShape to = {.rank = list.count};
    int64_t count = tlu_shape_count(from), rest = 1;
    int open_axis = -1;
    for (int axis = 0; axis < to.rank; axis++) {
        bool copied = list.at[axis] == 0 && !tlu_node_int(node, "allowzero", 0);
        to.dims[axis] = copied ? (axis < from->rank ? from->dims[axis] : TLU_UNKNOWN)
                               : MAX(list.at[axis], TLU_UNKNOWN);
        if (list.at[axis] == -1 && open_axis < 0)
            open_axis = axis;
        else
            rest = times(rest, to.dims[axis]);
    }
    if (open_axis >= 0 && count >= 0 && rest > 0)
        to.dims[open_axis] = count / rest;
    if (count >= 0 && tlu_shape_count(&to) != count)
        return tlu_bad_input(error, "%s cannot be reshaped to %s", tlu_shape_text(from).text,
                             tlu_shape_text(&to).text);
    return reshape_to(graph, node, to);
}

static bool infer_flatten(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node);
    int64_t given = tlu_node_int(node, "axis", 1);
    int axis = from->rank;
    if (from->rank < 0)
        return shuffle_to(graph, node, (TluShape){2, {TLU_UNKNOWN, TLU_UNKNOWN}});
    if (given != from->rank && !tlu_axis(given, from->rank, &axis, error))
        return false;
    TluShape to = {2, {tlu_shape_span(from, 0, axis), tlu_shape_span(from, axis, from->rank)}};
    return reshape_to(graph, node, to);
}

static bool infer_squeeze(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node);
    TluAxisList axes;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_axes(graph, node, "axes", 1, from->rank, &axes, error))
        return false;
    if (!axes.given && tlu_shape_count(from) < 0)
        return infer_vague(graph, node, error);
    node->axes = axes.given;
    for (int axis = 0; axis < from->rank; axis++) {
        if (axes.given & TLU_AXIS(axis) && tlu_extents_disagree(from->dims[axis], 1))
            return tlu_bad_input(error, "axis %d of %s is not 1", axis, tlu_shape_text(from).text);
        node->axes |= !axes.given && from->dims[axis] == 1 ? TLU_AXIS(axis) : 0;
    }
    return reshape_to(graph, node, tlu_shape_reduced(from, node->axes, false));
}

static bool infer_unsqueeze(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node);
    TluList list;
    TluAxisList added;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_list(graph, node, "axes", 1, &list, error))
        return false;
    TluShape to = {.rank = from->rank + MAX(list.count, 0)};
    if (!tlu_rank_check(to.rank, error) ||
        !tlu_operand_axes(graph, node, "axes", 1, to.rank, &added, error))
        return false;
    for (int axis = 0, next = 0; axis < to.rank; axis++)
        to.dims[axis] = added.given & TLU_AXIS(axis) ? 1 : from->dims[next++];
    return reshape_to(graph, node, to);
}

static bool infer_transpose(TluGraph *graph, TluNode *node, GError **error) {
    int rank = data_shape(node)->rank;
    TluAxisList perm;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_axes(graph, node, "perm", TLU_NO_INPUT, rank, &perm, error))
        return false;
    if (perm.count >= 0 && perm.count != rank)
        return tlu_bad_input(error, "perm has %d axes, and its input %d", perm.count, rank);
    for (int axis = 0; perm.count < 0 && axis < rank; axis++)
        perm.at[axis] = rank - 1 - axis;
    TluLayout *layout = start(graph, node, 1);
    tlu_layout_transpose(layout, perm.at);
    return finish(node, layout);
}

// DepthToSpace and SpaceToDepth both split three axes, permute, and merge again.
static bool infer_blocks(TluGraph *graph, TluNode *node, GError **error) {
    static const int TO_SPACE[2][TLU_MAX_RANK] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    static const int TO_DEPTH[2][TLU_MAX_RANK] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    const TluShape *from = data_shape(node);
    bool to_space = g_str_equal(node->op_type, "DepthToSpace");
    int64_t b = tlu_node_int(node, "blocksize", 0), area = times(b, b);
    int crd;
    if (!tlu_operand_choice(node, "mode", "DCR CRD", &crd, error))
        return false;
    if (tlu_shape_count(from) <= 0)
        return infer_vague(graph, node, error);
    int64_t n = from->dims[0], c = from->dims[1], h = from->dims[2], w = from->dims[3];
    if (from->rank != 4 || area <= 0 || (to_space ? c % area : h % b + w % b) != 0)
        return tlu_bad_input(error, "blocksize %" PRId64 " does not fit %s", b,
                             tlu_shape_text(from).text);
    TluShape split = !to_space ? (TluShape){6, {n, c, h / b, b, w / b, b}}
                     : crd     ? (TluShape){6, {n, c / area, b, b, h, w}}
                               : (TluShape){6, {n, b, b, c / area, h, w}};
    TluShape merged = to_space ? (TluShape){4, {n, c / area, h * b, w * b}}
                               : (TluShape){4, {n, c * area, h / b, w / b}};
    node->axes = ~TLU_AXIS(0);
    TluLayout *layout = start(graph, node, 3);
    tlu_layout_reshape(layout, &split);
    tlu_layout_transpose(layout, to_space ? TO_SPACE[crd] : TO_DEPTH[crd]);
    tlu_layout_reshape(layout, &merged);
    return finish(node, layout);
}

static void slice_axis(TluLayout *layout, int axis, int64_t first, int64_t end, int64_t step) {
    int64_t extent = layout->from.dims[axis];
    if (extent <= 0) {
        tlu_layout_take(layout, axis, extent, 0, 1, TLU_BORDER_EDGE);
        return;
    }
    first += first < 0 ? extent : 0;
    end += end < 0 ? extent : 0;
    step = CLAMP(step, -extent, extent);
    int64_t span = step > 0 ? CLAMP(end, 0, extent) - (first = CLAMP(first, 0, extent))
                            : (first = CLAMP(first, 0, extent - 1)) - CLAMP(end, -1, extent - 1);
    int64_t count = span <= 0 ? 0 : (span - 1) / ABS(step) + 1;
    tlu_layout_take(layout, axis, count, first, step, TLU_BORDER_EDGE);
}

static bool infer_slice(TluGraph *graph, TluNode *node, GError **error) {
    int rank = data_shape(node)->rank;
    TluList starts, ends, steps;
    TluAxisList axes;
    if (is_vague(node))
        return shuffle_to(graph, node, tlu_shape_filled(rank, TLU_UNKNOWN));
    if (!tlu_operand_list(graph, node, "starts", 1, &starts, error) ||
        !tlu_operand_list(graph, node, "ends", 2, &ends, error) ||
        !tlu_operand_list(graph, node, NULL, 4, &steps, error) ||
        !tlu_operand_axes(graph, node, "axes", 3, rank, &axes, error))
        return false;
    if (starts.count < 0 || starts.count > rank || ends.count != starts.count ||
        (axes.count >= 0 && axes.count != starts.count) ||
        (steps.count >= 0 && steps.count != starts.count))
        return tlu_bad_input(error, "its starts, ends, axes and steps do not match");
    TluLayout *layout = start(graph, node, starts.count);
    for (int i = 0; i < starts.count; i++) {
        if (steps.count >= 0 && steps.at[i] == 0)
            return tlu_bad_input(error, "a step is 0");
        slice_axis(layout, axes.at[i], starts.at[i], ends.at[i], steps.count < 0 ? 1 : steps.at[i]);
    }
    return finish(node, layout);
}

static bool infer_split(TluGraph *graph, TluNode *node, GError **error) {
    const TluTensor *sizes = tlu_node_tensor(node, "split");
    int axis;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if ((!sizes && !tlu_operand_constant(graph, node, 1, &sizes, error)) ||
        !tlu_axis(tlu_node_int(node, "axis", 0), data_shape(node)->rank, &axis, error))
        return false;
    if (sizes && sizes->count != node->output_count)
        return tlu_bad_input(error, "it has %u outputs and %" PRId64 " sizes", node->output_count,
                             sizes->count);
    node->axes = TLU_AXIS(axis);
    int64_t extent = data_shape(node)->dims[axis], first = 0;
    int64_t share = extent / node->output_count + (extent % node->output_count != 0);
    for (uint32_t i = 0; i < node->output_count; i++) {
        int64_t size = sizes ? tlu_tensor_get_int(sizes, i) : MIN(share, extent - first);
        if (extent >= 0 && (size < 0 || size > extent - first))
            return tlu_bad_input(error, "its sizes do not add up to %" PRId64, extent);
        TluLayout *layout = start(graph, node, 1);
        tlu_layout_take(layout, axis, extent < 0 && !sizes ? TLU_UNKNOWN : size, first, 1,
                        TLU_BORDER_EDGE);
        first += extent >= 0 ? size : 0;
        if (node->outputs[i])
            finish_output(node, node->outputs[i], layout);
    }
    return true;
}

static bool infer_gather(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node), *indices = &node->inputs[1]->shape;
    const TluTensor *positions = NULL;
    int axis;
    if (from->rank < 0 || indices->rank < 0)
        return infer_vague(graph, node, error);
    TluShape to = {.rank = from->rank - 1 + indices->rank};
    if (!tlu_axis(tlu_node_int(node, "axis", 0), from->rank, &axis, error) ||
        !tlu_rank_check(to.rank, error) ||
        (!is_vague(node) && !tlu_operand_constant(graph, node, 1, &positions, error)))
        return false;
    for (int64_t i = 0, extent = from->dims[axis]; positions && i < positions->count; i++) {
        int64_t position = tlu_tensor_get_int(positions, i);
        if (extent >= 0 && (position < -extent || position >= extent))
            return tlu_bad_input(error, "index %" PRId64 " is outside axis %d of %s", position,
                                 axis, tlu_shape_text(from).text);
    }
    for (int k = 0; k < to.rank; k++)
        to.dims[k] = k < axis                   ? from->dims[k]
                     : k < axis + indices->rank ? indices->dims[k - axis]
                                                : from->dims[k - indices->rank + 1];
    TluLayout *layout = start(graph, node, 2);
    if (positions)
        tlu_layout_take(layout, axis, positions->count, 0, 0, TLU_BORDER_WRAP)->positions =
            positions;
    else
        tlu_layout_any(layout, axis, tlu_shape_count(indices));
    tlu_layout_reshape(layout, &to);
    return finish(node, layout);
}

// PyTorch's exporter reads an attention mask with a GatherND, one element for each row of constant
// indices. Any other is known only as far as that it moves elements.
static bool infer_gather_nd(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *from = data_shape(node);
    const TluTensor *indices;
    TluShape to = node->inputs[1]->shape;
    if (!graph->takes_subnets || is_vague(node) || node->inputs[0]->type != TLU_BOOL ||
        tlu_shape_count(from) < 1 || from->rank < 1 || to.rank < 1 ||
        to.dims[--to.rank] != from->rank || tlu_node_int(node, "batch_dims", 0))
        return infer_vague(graph, node, error);
    if (!tlu_operand_constant(graph, node, 1, &indices, error))
        return false;
    TluTensor *places =
        tlu_tensor_new(graph->arena, TLU_INT64, &(TluShape){1, {tlu_shape_count(&to)}});
    for (int64_t i = 0; i < MIN(places->count * from->rank, indices->count); i++) {
        int64_t index = tlu_tensor_get_int(indices, i), extent = from->dims[i % from->rank];
        int64_t *place = (int64_t *)places->data + i / from->rank;
        if (index < -extent || index >= extent)
            return tlu_bad_input(error, "index %" PRId64 " is outside %s", index,
                                 tlu_shape_text(from).text);
        *place = *place * extent + (index + extent) % extent;
    }
    TluLayout *layout = start(graph, node, 3);
    tlu_layout_reshape(layout, &(TluShape){1, {tlu_shape_count(from)}});
    tlu_layout_take(layout, 0, places->count, 0, 0, TLU_BORDER_WRAP)->positions = places;
    tlu_layout_reshape(layout, &to);
    return finish(node, layout);
}

static bool infer_gather_elements(TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    return shuffle_to(graph, node, node->inputs[1]->shape);
}

static bool infer_permuted(TluGraph *graph, TluNode *node, G_GNUC_UNUSED GError **error) {
    return shuffle_to(graph, node, *data_shape(node));
}

static bool repeat_to(TluGraph *graph, const TluNode *node, const TluShape *to) {
    TluShape from = tlu_shape_align(data_shape(node), to->rank);
    TluLayout *layout = start(graph, node, to->rank + 1);
    tlu_layout_reshape(layout, &from);
    for (int axis = 0; axis < to->rank; axis++)
        if (to->dims[axis] != from.dims[axis] || to->dims[axis] < 0)
            tlu_layout_take(layout, axis, to->dims[axis], 0, 1, TLU_BORDER_WRAP);
    return finish(node, layout);
}

static bool infer_expand(TluGraph *graph, TluNode *node, GError **error) {
    TluShape to;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_extents(graph, node, 1, &to, error))
        return false;
    if (!tlu_shape_broadcast(&to, data_shape(node)))
        return tlu_bad_input(error, "%s cannot be expanded to %s",
                             tlu_shape_text(data_shape(node)).text, tlu_shape_text(&to).text);
    return repeat_to(graph, node, &to);
}

static bool infer_tile(TluGraph *graph, TluNode *node, GError **error) {
    TluShape to;
    if (is_vague(node))
        return infer_vague(graph, node, error);
    if (!tlu_operand_extents(graph, node, 1, &to, error))
        return false;
    if (to.rank != data_shape(node)->rank)
        return tlu_bad_input(error, "it needs one repeat count for each axis");
    for (int axis = 0; axis < to.rank; axis++)
        to.dims[axis] = times(to.dims[axis], data_shape(node)->dims[axis]);
    return repeat_to(graph, node, &to);
}

// Negative amounts crop, and do so before a border is mirrored or wrapped.
static bool pad_axis(TluLayout *layout, int axis, int64_t before, int64_t after, TluBorder border,
                     GError **error) {
    int64_t extent = layout->from.dims[axis], limit = INT32_MAX;
    if (before < -limit || before > limit || after < -limit || after > limit ||
        extent > INT64_MAX / 2 || (extent >= 0 && extent + MIN(before, 0) + MIN(after, 0) < 0))
        return tlu_bad_input(error, "its pads do not fit axis %d", axis);
    if (extent >= 0 && (before < 0 || after < 0)) {
        extent += MIN(before, 0) + MIN(after, 0);
        tlu_layout_take(layout, axis, extent, -MIN(before, 0), 1, border);
    }
    if (before > 0 || after > 0 || extent < 0) {
        int64_t padded = extent < 0 ? TLU_UNKNOWN : extent + MAX(before, 0) + MAX(after, 0);
        tlu_layout_take(layout, axis, padded, -MAX(before, 0), 1, border);
        layout->fills |= border == TLU_BORDER_FILL;
    }
    return true;
}

static bool can_fill(TluType type, double fill) {
    if (!tlu_type_is_integer(type))
        return true;
    double limit = ldexp(1, tlu_type_bits(type) - tlu_type_is_signed(type));
    bool is_below = fill < limit || (fill == limit && limit >= 0x1p63); // as the greatest is read
    return fill == rint(fill) && is_below && fill >= (tlu_type_is_signed(type) ? -limit : 0);
}

static bool infer_pad(TluGraph *graph, TluNode *node, GError **error) {
    int rank = data_shape(node)->rank, border;
    const TluTensor *value;
    if (!tlu_operand_choice(node, "mode", "constant edge reflect wrap", &border, error) ||
        !tlu_operand_constant(graph, node, 2, &value, error))
        return false;
    double fill =
        value && value->count ? tlu_tensor_get(value, 0) : tlu_node_float(node, "value", 0);
    if (!can_fill(node->inputs[0]->type, fill))
        return tlu_bad_input(error, "its value, %g, is no %s", fill,
                             tlu_type_name(node->inputs[0]->type));
    TluLayout *layout = start(graph, node, 2 * MAX(rank, 1));
    layout->fill = fill;
    if (is_vague(node)) {
        TluShape shape = tlu_shape_filled(rank, TLU_UNKNOWN);
        tlu_layout_shuffle(layout, &shape);
        layout->fills = border == TLU_BORDER_FILL;
        return finish(node, layout);
    }
    TluList pads;
    TluAxisList axes;
    if (!tlu_operand_list(graph, node, "pads", 1, &pads, error) ||
        !tlu_operand_axes(graph, node, NULL, 3, rank, &axes, error))
        return false;
    int count = axes.count < 0 ? rank : axes.count;
    if (pads.count != 2 * count)
        return tlu_bad_input(error, "it needs two pads for each of %d axes", count);
    for (int i = 0; i < count; i++)
        if ((pads.at[i] || pads.at[count + i]) &&
            !pad_axis(layout, axes.at[i], pads.at[i], pads.at[count + i], (TluBorder)border, error))
            return false;
    node->axes = 0;
    for (int i = 0; i < layout->count; i++)
        node->axes |= TLU_AXIS(layout->moves[i].axis);
    return finish(node, layout);
}

// Float32 can miss a point that lies halfway, so onnxruntime takes one this near it for a tie.
#define NEAR_TIE 1e-6F

// NULL for an axis that is unknown or enormous.
static const TluTensor *nearest_positions(TluGraph *graph, const TluNode *node,
                                          const TluResize *resize, int axis) {
    int64_t from = resize->from.dims[axis], to = resize->to.dims[axis];
    const char *mode = resize->is_old ? (resize->scales[axis] < 1 ? "ceil" : "floor")
                                      : tlu_node_text(node, "nearest_mode", "");
    if (from < 1 || to < 0 || MAX(from, to) > 1 << 20)
        return NULL;
    TluTensor *positions = tlu_tensor_new(graph->arena, TLU_INT64, &(TluShape){1, {to}});
    for (int64_t i = 0; i < positions->count; i++) {
        double at = tlu_resize_point(resize, axis, i);
        at = g_str_equal(mode, "ceil")                ? ceil(at)
             : g_str_equal(mode, "floor")             ? floor(at)
             : g_str_equal(mode, "round_prefer_ceil") ? floor(at + 0.5 + NEAR_TIE)
                                                      : ceil(at - 0.5 - NEAR_TIE);
        ((int64_t *)positions->data)[i] = (int64_t)fmin(fmax(at, 0), (double)from - 1);
    }
    return positions;
}

static bool infer_resize(TluGraph *graph, TluNode *node, GError **error) {
    TluResize resize;
    if (!tlu_resize_of(graph, node, &resize, error) ||
        !tlu_operand_choice(node, "mode", "nearest", &(int){0}, error))
        return false;
    bool rounds_up = strstr(tlu_node_text(node, "nearest_mode", ""), "ceil") != NULL;
    if (is_vague(node) || (resize.grid == TLU_GRID_SHIFTED && rounds_up))
        return shuffle_to(graph, node, resize.to);
    TluLayout *layout = start(graph, node, resize.to.rank);
    for (int axis = 0; axis < resize.to.rank; axis++)
        if (node->axes & TLU_AXIS(axis))
            tlu_layout_any(layout, axis, resize.to.dims[axis])->positions =
                nearest_positions(graph, node, &resize, axis);
    return finish(node, layout);
}

static bool infer_concat(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    TluShape to = *data_shape(node);
    int axis;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->shape.rank < 0 || node->inputs[i]->type != node->inputs[0]->type) {
            tlu_value_describe(node->outputs[0], node->inputs[0]->type, &TLU_UNKNOWN_SHAPE);
            return tlu_unsupported(error, "its inputs' ranks are unknown, or their types differ");
        }
    if (!tlu_axis(tlu_node_int(node, "axis", 1), to.rank, &axis, error))
        return false;
    for (uint32_t i = 1; i < node->input_count; i++) {
        const TluShape *part = &node->inputs[i]->shape;
        bool fits = part->rank == to.rank;
        for (int k = 0; fits && k < to.rank; k++) {
            int64_t *extent = &to.dims[k], more = part->dims[k];
            if (k != axis) {
                fits = !tlu_extents_disagree(*extent, more);
                *extent = MAX(*extent, more);
            } else if (*extent < 0 || more < 0 || __builtin_add_overflow(*extent, more, extent)) {
                *extent = TLU_UNKNOWN;
            }
        }
        if (!fits)
            return tlu_bad_input(error, "%s and %s differ off axis %d",
                                 tlu_shape_text(data_shape(node)).text, tlu_shape_text(part).text,
                                 axis);
    }
    tlu_value_describe(node->outputs[0], node->inputs[0]->type, &to);
    return to.dims[axis] >= 0 || tlu_unsupported(error, "its inputs' lengths are unknown");
}

#define ROW(name, least, most, attributes, function)                                               \
    { name, TLU_OP_LAYOUT, least, most, attributes, .infer = (function) }

const TluOp TLU_LAYOUT_OPS[] = {
    ROW("Compress", 2, 2, "axis:i", infer_vague),
    ROW("DepthToSpace", 1, 1, "blocksize:i mode:s", infer_blocks),
    ROW("Expand", 2, 2, "", infer_expand),
    ROW("Flatten", 1, 1, "axis:i", infer_flatten),
    ROW("Gather", 2, 2, "axis:i", infer_gather),
    ROW("GatherElements", 2, 2, "axis:i", infer_gather_elements),
    ROW("GatherND", 2, 2, "batch_dims:i", infer_gather_nd),
    ROW("Pad", 1, 4, "mode:s pads:I value:f", infer_pad),
    ROW("Reshape", 2, 2, "allowzero:i", infer_reshape),
    ROW("Resize", 1, 4, TLU_RESIZING, infer_resize),
    ROW("ReverseSequence", 2, 2, "batch_axis:i time_axis:i", infer_permuted),
    ROW("Slice", 1, 5, "axes:I ends:I starts:I", infer_slice),
    ROW("SpaceToDepth", 1, 1, "blocksize:i mode:s", infer_blocks),
    ROW("Split", 1, 2, "axis:i num_outputs:i split:I", infer_split),
    ROW("Squeeze", 1, 2, "axes:I", infer_squeeze),
    ROW("Tile", 2, 2, "", infer_tile),
    ROW("Transpose", 1, 1, "perm:I", infer_transpose),
    ROW("Unsqueeze", 1, 2, "axes:I", infer_unsqueeze),
    ROW("Upsample", 1, 2, "mode:s scales:F", infer_resize),
    {"Concat", TLU_OP_CONCAT, 1, TLU_VARIADIC, "axis:i", .infer = infer_concat},
    {0},
};
