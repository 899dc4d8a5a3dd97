// The ops that take parts of a tensor.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/tensors.h"

// Axes are cut one at a time, and only where need be, so that the others can still hold a batch.
static TluValue *cut(TluSplice *splice, TluValue *x, int64_t axis, int64_t first, int64_t end,
                     int64_t step) {
    TluValue *operands[5] = {x};
    for (int k = 0; k < 4; k++)
        operands[k + 1] = tlu_splice_list(splice, &(int64_t[]){first, end, axis, step}[k], 1);
    return tlu_splice(splice, "Slice", .inputs = operands, G_N_ELEMENTS(operands));
}

// Takes one place along the axis, and drops the axis.
static TluValue *pick(TluSplice *splice, TluValue *x, int axis, int64_t place) {
    TluValue *position =
        tlu_splice_number(splice, TLU_INT64, (double)CLAMP(place, INT32_MIN, INT32_MAX));
    return tlu_splice(splice, "Gather", TLU_INPUTS(x, position),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", axis)));
}

// A size of -1 reaches the end.
TluValue *tlu_lite_slice(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluList starts = tlu_lite_list(splice, node->inputs[1]),
            sizes = tlu_lite_list(splice, node->inputs[2]);
    tlu_lite_require(splice, starts.count == x->shape.rank && sizes.count == starts.count,
                     "a start and a size for each axis");
    for (int axis = 0; axis < starts.count && !splice->error; axis++) {
        int64_t first = starts.at[axis], size = sizes.at[axis], extent = x->shape.dims[axis];
        tlu_lite_require(splice,
                         first >= 0 && first <= extent && size >= -1 && size <= extent - first,
                         "a slice that lies inside its input");
        if (!splice->error && (first || size >= 0))
            x = cut(splice, x, axis, first, size < 0 ? extent : first + size, 1);
    }
    return tlu_splice_op(splice, "Identity", x);
}

static bool has_bit(const TluNode *node, const char *mask, int entry) {
    return tlu_node_int(node, mask, 0) >> entry & 1;
}

// Entry i of a STRIDED_SLICE. A bit in a mask stands for an omitted end, as in NumPy's x[:end].
static TluValue *stride_along(TluSplice *splice, TluValue *x, int axis, const TluList *lists,
                              int i) {
    const TluNode *node = splice->origin;
    bool has_first = !has_bit(node, "begin_mask", i), has_end = !has_bit(node, "end_mask", i);
    int64_t step = lists[2].at[i], first = has_first ? lists[0].at[i] : step > 0 ? 0 : -1;
    tlu_lite_require(splice, axis < x->shape.rank && (step > 0 || first >= -x->shape.dims[axis]),
                     "a slice that lies inside its input");
    if (has_bit(node, "shrink_axis_mask", i))
        return pick(splice, x, axis, first);
    if (step == 1 && first == 0 && !has_end)
        return x;
    return cut(splice, x, axis, first,
               has_end    ? lists[1].at[i]
               : step > 0 ? INT64_MAX
                          : INT64_MIN / 2,
               step);
}

TluValue *tlu_lite_strided_slice(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluList lists[3];
    for (int k = 0; k < 3; k++) {
        lists[k] = tlu_lite_list(splice, node->inputs[k + 1]);
        tlu_lite_require(splice, lists[k].count == lists->count,
                         "as many ends and strides as starts");
    }
    if (tlu_node_int(node, "offset", 0))
        return tlu_splice_refuse(splice,
                                 "tluforge does not know a STRIDED_SLICE whose ends are offsets");
    for (int i = 0, axis = 0; i < lists->count && !splice->error; i++) {
        if (has_bit(node, "ellipsis_mask", i)) { // it passes all the axes that later entries leave
            int later = 0;
            for (int k = i + 1; k < lists->count; k++)
                later += !has_bit(node, "new_axis_mask", k);
            axis = MAX(axis, x->shape.rank - later);
        } else if (has_bit(node, "new_axis_mask", i)) {
            x = tlu_splice_op(splice, "Unsqueeze", x, tlu_splice_count(splice, axis++, 1));
        } else {
            x = stride_along(splice, x, MIN(axis, TLU_MAX_RANK - 1), lists, i);
            axis += !has_bit(node, "shrink_axis_mask", i);
        }
    }
    return tlu_splice_op(splice, "Identity", x);
}

TluValue *tlu_lite_reverse(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluList axes = tlu_lite_list(splice, node->inputs[1]);
    for (int i = 0; i < axes.count; i++)
        x = cut(splice, x, axes.at[i], -1, INT64_MIN / 2, -1);
    return tlu_splice_op(splice, "Identity", x);
}

// Makes the parts the node's outputs, and returns the first.
static TluValue *give_all(TluSplice *splice, TluValue **parts) {
    for (uint32_t i = 1; i < splice->origin->output_count && !splice->error; i++)
        if (splice->origin->outputs[i])
            tlu_splice_give(splice, i, parts[i]);
    return parts[0];
}

// SPLIT makes equal parts. SPLIT_V is given their sizes, of which one may be -1 for all the rest.
TluValue *tlu_lite_split(TluSplice *splice, const TluNode *node) {
    bool is_even = g_str_equal(node->op_type, "SPLIT");
    TluValue *x = tlu_lite_shaped(splice, is_even),
             *sizes = is_even ? NULL : tlu_splice_constant(splice, 1);
    int axis = tlu_lite_axis(splice, node->inputs[is_even ? 0 : 2], x->shape.rank);
    int64_t extent = x->shape.dims[axis], first = 0, rest = extent;
    tlu_lite_require(splice,
                     is_even ? extent % node->output_count == 0
                             : sizes->type == TLU_INT32 &&
                                   sizes->tensor->count == node->output_count && !sizes->producer,
                     "parts that add up to its input");
    for (int64_t i = 0; sizes && !splice->error && i < sizes->tensor->count; i++)
        rest -= MAX(tlu_tensor_get_int(sizes->tensor, i), 0);
    TluValue **parts = tlu_new(splice->graph->arena, TluValue *, node->output_count);
    for (uint32_t i = 0; i < node->output_count && !splice->error; i++) {
        int64_t size = sizes ? tlu_tensor_get_int(sizes->tensor, i) : extent / node->output_count;
        size = size < 0 ? rest : size;
        tlu_lite_require(splice, size >= 0 && size <= extent - first,
                         "parts that add up to its input");
        parts[i] = cut(splice, x, axis, first, first + size, 1);
        first += size;
    }
    return give_all(splice, parts);
}

TluValue *tlu_lite_unpack(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0),
             **parts = tlu_new(splice->graph->arena, TluValue *, node->output_count);
    int axis = 0;
    if (!splice->error &&
        tlu_axis(tlu_node_int(node, "axis", 0), x->shape.rank, &axis, &splice->error))
        tlu_lite_require(splice, x->shape.dims[axis] == node->output_count,
                         "an output for each place along its axis");
    for (uint32_t i = 0; i < node->output_count; i++)
        parts[i] = pick(splice, x, axis, i);
    return give_all(splice, parts);
}

TluValue *tlu_lite_gather(TluSplice *splice, const TluNode *node) {
    if (tlu_node_int(node, "batch_dims", 0))
        return tlu_splice_refuse(splice, "tluforge does not know a GATHER with batch_dims");
    return tlu_splice(splice, "Gather", TLU_INPUTS(node->inputs[0], node->inputs[1]),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", tlu_node_int(node, "axis", 0))));
}
