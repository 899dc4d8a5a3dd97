// Expands the ops that read or write by indices into comparisons and Gathers.
#include <inttypes.h>
#include <math.h>

#include "src/lower/fixed/composites.h"

static bool has_known_shapes(TluSplice *splice) {
    for (uint32_t k = 0; k < splice->origin->input_count; k++)
        if (!splice->origin->inputs[k] || tlu_shape_count(&splice->origin->inputs[k]->shape) < 0)
            tlu_splice_refuse(splice, "the shapes of its inputs are unknown");
    return !splice->error;
}

static TluValue *flattened(TluSplice *splice, TluValue *x) {
    return tlu_splice_shaped(splice, x, (TluShape){1, {-1}});
}

// An index may count from the end, and one that is out of range matches no class.
static TluValue *expand_one_hot(TluSplice *splice, const TluNode *node) {
    TluValue *depth = tlu_splice_constant(splice, 1), *values = tlu_splice_constant(splice, 2);
    int64_t classes = (int64_t)fmin(tlu_tensor_get(depth->tensor, 0), INT32_MAX),
            rank = node->inputs[0]->shape.rank + 1;
    int axis;
    if (!has_known_shapes(splice) ||
        !tlu_axis(tlu_node_int(node, "axis", -1), (int)rank, &axis, &splice->error))
        return NULL;
    if (classes < 1 || values->tensor->count != 2)
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "it needs a depth from 1 up, and two values");
    TluValue *x = tlu_splice(splice, "Cast", TLU_INPUTS(node->inputs[0]),
                             TLU_ATTRIBUTE(tlu_splice_int(splice, "to", TLU_INT64)));
    x = tlu_splice_op(splice, "Unsqueeze", x, tlu_splice_count(splice, axis, 1));
    TluValue *matches[2], *off_and_on[2];
    for (int k = 0; k < 2; k++) {
        TluValue *places = tlu_splice_count(splice, -k * classes, classes);
        matches[k] =
            tlu_splice_op(splice, "Equal", x,
                          tlu_splice_shaped(splice, places, tlu_shape_along((int)rank - axis, -1)));
        off_and_on[k] = tlu_splice_number(splice, values->type, tlu_tensor_get(values->tensor, k));
    }
    return tlu_splice_op(splice, "Where", tlu_splice_op(splice, "Or", matches[0], matches[1]),
                         off_and_on[1], off_and_on[0]);
}

static TluValue *expand_non_zero(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    const TluTensor *x = tlu_splice_constant(splice, 0)->tensor;
    TluShape from = tlu_shape_align(&x->shape, MAX(x->shape.rank, 1)), to = {2, {from.rank, 0}};
    for (int64_t i = 0; i < x->count; i++)
        to.dims[1] += tlu_tensor_get(x, i) != 0;
    TluTensor *places = tlu_tensor_new(splice->graph->arena, TLU_INT64, &to);
    for (int64_t i = 0, found = 0; places->shape.rank && i < x->count; i++) {
        if (tlu_tensor_get(x, i) == 0)
            continue;
        for (int64_t axis = from.rank, rest = i; axis-- > 0; rest /= from.dims[axis])
            ((int64_t *)places->data)[axis * to.dims[1] + found] = rest % from.dims[axis];
        found++;
    }
    return tlu_splice_op(splice, "Identity", tlu_splice_tensor(splice, places));
}

// Counts an index from the front.
static int64_t place_along(TluSplice *splice, int64_t index, int64_t extent) {
    if (index < -extent || index >= extent)
        tlu_splice_fail(splice, TLU_BAD_INPUT,
                        "its index %" PRId64 " is outside an axis of %" PRId64, index, extent);
    return splice->error ? 0 : (index + extent) % extent;
}

// For GatherND and ScatterND: where each addressed element lies in the flattened data. Each row of
// the indices gives the leading coordinates, after the batch axes, of a block of the data.
static TluValue *block_places(TluSplice *splice, int64_t batch_axes) {
    const TluShape *data = &splice->origin->inputs[0]->shape;
    const TluTensor *indices = tlu_splice_constant(splice, 1)->tensor;
    TluShape shape = indices->shape;
    int64_t depth = shape.rank ? shape.dims[--shape.rank] : 0;
    if (!splice->error &&
        (depth < 1 || batch_axes < 0 || batch_axes > shape.rank ||
         batch_axes + depth > data->rank ||
         shape.rank + data->rank - batch_axes - depth > TLU_MAX_RANK ||
         tlu_shape_span(&shape, 0, (int)batch_axes) != tlu_shape_span(data, 0, (int)batch_axes)))
        tlu_splice_fail(splice, TLU_BAD_INPUT, "its indices do not fit its data");
    if (splice->error)
        return tlu_splice_count(splice, 0, 1);
    int first = (int)batch_axes, end = first + (int)depth;
    int64_t block = tlu_shape_span(data, end, data->rank),
            each = tlu_shape_span(&shape, first, shape.rank);
    for (int axis = end; axis < data->rank; axis++)
        shape.dims[shape.rank++] = data->dims[axis];
    TluTensor *places = tlu_tensor_new(splice->graph->arena, TLU_INT64, &shape);
    for (int64_t i = 0; i < places->count && places->count >= block; i++) {
        int64_t row = i / block, at = row / each;
        for (int axis = first; axis < end; axis++)
            at = at * data->dims[axis] +
                 place_along(splice, tlu_tensor_get_int(indices, row * depth + axis - first),
                             data->dims[axis]);
        ((int64_t *)places->data)[i] = at * block + i % block;
    }
    return tlu_splice_tensor(splice, places);
}

// For GatherElements and ScatterElements: likewise, but each index replaces one coordinate of its
// own place. If the indices vary, this leaves that coordinate out.
static TluValue *element_places(TluSplice *splice, int axis) {
    const TluShape *data = &splice->origin->inputs[0]->shape,
                   *shape = &splice->origin->inputs[1]->shape;
    const TluValue *indices =
        splice->origin->inputs[1]->is_constant ? tlu_splice_constant(splice, 1) : NULL;
    TluTensor *places = tlu_tensor_new(splice->graph->arena, TLU_INT64, shape);
    if (shape->rank != data->rank)
        tlu_splice_fail(splice, TLU_BAD_INPUT, "its indices do not fit its data");
    for (int64_t i = 0; !splice->error && i < places->count; i++) {
        int64_t at = 0;
        for (int k = 0; k < shape->rank; k++) {
            int64_t own = i / tlu_shape_span(shape, k + 1, shape->rank) % shape->dims[k];
            own = k != axis ? own : indices ? tlu_tensor_get_int(indices->tensor, i) : 0;
            at = at * data->dims[k] + place_along(splice, own, data->dims[k]);
        }
        ((int64_t *)places->data)[i] = at;
    }
    return tlu_splice_tensor(splice, places);
}

static int axis_of(TluSplice *splice) {
    TluAxes axes = tlu_splice_axes(splice, splice->origin->inputs[0],
                                   tlu_node_int(splice->origin, "axis", 0), false);
    return axes ? __builtin_ctz(axes) : 0;
}

static TluValue *expand_gather_blocks(TluSplice *splice, const TluNode *node) {
    if (!has_known_shapes(splice))
        return NULL;
    TluValue *places = block_places(splice, tlu_node_int(node, "batch_dims", 0));
    return tlu_splice_op(splice, "Gather", flattened(splice, node->inputs[0]), places);
}

// Indices that vary are first read as places along the axis, so that they may count from its end.
static TluValue *expand_gather_elements(TluSplice *splice, const TluNode *node) {
    const TluShape *data = &node->inputs[0]->shape;
    int axis = axis_of(splice);
    if (!has_known_shapes(splice))
        return NULL;
    TluValue *places = element_places(splice, axis);
    if (!node->inputs[1]->is_constant) {
        TluValue *stride = tlu_splice_number(splice, TLU_INT64,
                                             (double)tlu_shape_span(data, axis + 1, data->rank));
        TluValue *offsets =
            tlu_splice_op(splice, "Mul", tlu_splice_count(splice, 0, data->dims[axis]), stride);
        places = tlu_splice_op(splice, "Add", places,
                               tlu_splice_op(splice, "Gather", offsets, node->inputs[1]));
    }
    return tlu_splice_op(splice, "Gather", flattened(splice, node->inputs[0]), places);
}

// The updates are put after the data, and each element of the result is then gathered from either.
static TluValue *expand_scatter(TluSplice *splice, const TluNode *node) {
    TluValue *data = node->inputs[0], *updates = node->inputs[2];
    if (!g_str_equal(tlu_node_text(node, "reduction", "none"), "none"))
        return tlu_splice_refuse(splice, "it has a reduction");
    if (!tlu_splice_constant(splice, 1) || !has_known_shapes(splice))
        return NULL;
    const TluTensor *places =
        (g_str_equal(node->op_type, "ScatterND") ? block_places(splice, 0)
                                                 : element_places(splice, axis_of(splice)))
            ->tensor;
    TluValue *origins = tlu_splice_count(splice, 0, tlu_shape_count(&data->shape));
    if (!tlu_arena_check(splice->graph->arena, splice->error ? NULL : &splice->error) ||
        !tlu_shape_equal(&places->shape, &updates->shape))
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "its updates do not fit its indices");
    for (int64_t i = 0; !splice->error && i < places->count; i++)
        ((int64_t *)origins->tensor->data)[tlu_tensor_get_int(places, i)] =
            origins->tensor->count + i;
    TluValue *parts[] = {flattened(splice, data), NULL};
    parts[1] = flattened(splice, updates);
    TluValue *both = tlu_splice_along(splice, "Concat", parts, 2, 0);
    return tlu_splice_op(splice, "Gather", both, tlu_splice_shaped(splice, origins, data->shape));
}

// The net can hold these two as they are, so they are expanded only for a target that cannot.
const TluOp TLU_GATHERING_OPS[] = {
    TLU_DIALECT("GatherElements", 2, 2, "axis:i", expand_gather_elements),
    TLU_DIALECT("GatherND", 2, 2, "batch_dims:i", expand_gather_blocks),
    {0},
};

const TluOp TLU_INDEXING_OPS[] = {
    TLU_DIALECT("NonZero", 1, 1, "", expand_non_zero),
    TLU_DIALECT("OneHot", 3, 3, "axis:i", expand_one_hot),
    TLU_DIALECT("ScatterElements", 3, 3, "axis:i reduction:s", expand_scatter),
    TLU_DIALECT("ScatterND", 3, 3, "reduction:s", expand_scatter),
    {0},
};
