// The ops that rearrange, join or pad whole tensors. They move raw integers, whatever the scales.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/rescale.h"

static TluValue *cast(TluSplice *splice, TluValue *x, TluType type) {
    return tlu_splice(splice, "Cast", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "to", type)));
}

// Old files have the shape as an option, in which [0] stands for a scalar.
TluValue *tlu_lite_reshape(TluSplice *splice, const TluNode *node) {
    TluValue *shape = tlu_node_input(node, 1);
    const TluTensor *option = tlu_node_tensor(node, "new_shape");
    if (shape && shape->shape.rank == 1 && shape->type == TLU_INT32)
        shape = cast(splice, shape, TLU_INT64);
    else if (option && (option->count != 1 || tlu_tensor_get(option, 0) != 0))
        shape = tlu_splice_tensor(splice, option);
    else
        shape = tlu_splice_count(splice, 0, 0);
    return tlu_splice(splice, "Reshape", TLU_INPUTS(node->inputs[0], shape),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "allowzero", 1)));
}

TluValue *tlu_lite_squeeze(TluSplice *splice, const TluNode *node) {
    const TluTensor *axes = tlu_node_tensor(node, "squeeze_dims");
    return tlu_splice_op(splice, "Squeeze", node->inputs[0],
                         axes && axes->count ? tlu_splice_tensor(splice, axes) : NULL);
}

static TluValue *unsqueeze(TluSplice *splice, TluValue *x, int64_t axis) {
    return tlu_splice_op(splice, "Unsqueeze", x, tlu_splice_list(splice, &axis, 1));
}

TluValue *tlu_lite_expand_dims(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    return unsqueeze(splice, x, tlu_lite_axis(splice, node->inputs[1], x->shape.rank + 1));
}

TluValue *tlu_lite_transpose(TluSplice *splice, const TluNode *node) {
    TluList perm = tlu_lite_list(splice, node->inputs[1]);
    return tlu_splice_transpose(splice, node->inputs[0], perm.at, perm.count);
}

// DEPTH_TO_SPACE and SPACE_TO_DEPTH.
TluValue *tlu_lite_blocks(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_splice_channels(splice, tlu_lite_shaped(splice, 0), true);
    x = tlu_splice(
        splice, *node->op_type == 'D' ? "DepthToSpace" : "SpaceToDepth", TLU_INPUTS(x),
        TLU_ATTRIBUTE(tlu_splice_int(splice, "blocksize", tlu_node_int(node, "block_size", 0))));
    return tlu_splice_channels(splice, x, false);
}

// `amounts` has a pair for each axis from `first` on. Negative ones crop.
static TluValue *pad(TluSplice *splice, TluValue *x, TluList amounts, int first, TluValue *value) {
    int64_t pads[2 * TLU_MAX_RANK] = {0};
    int rank = MAX(x->shape.rank, 0);
    tlu_lite_require(splice, amounts.count % 2 == 0 && first + amounts.count / 2 <= rank,
                     "two amounts for each axis");
    for (int i = 0; i < amounts.count && !splice->error; i++)
        pads[i % 2 * rank + first + i / 2] = amounts.at[i];
    return tlu_splice_op(splice, "Pad", x, tlu_splice_list(splice, pads, 2 * rank), value);
}

// The real number 0, as the output holds it.
static TluValue *zero_of(TluSplice *splice, const TluValue *x) {
    return tlu_splice_number(splice, x->type,
                             tlu_lite_scale(splice->origin, 0) == 0
                                 ? 0
                                 : tlu_lite_output_like(splice, tlu_lite_input(splice, 0)).zero);
}

// PAD and PADV2.
TluValue *tlu_lite_pad(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0), *value = tlu_splice_constant(splice, 2);
    return pad(splice, x, tlu_lite_list(splice, node->inputs[1]), 0,
               value ? value : zero_of(splice, x));
}

// A symmetric border repeats the edge, and a reflected one does not.
TluValue *tlu_lite_mirror_pad(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluList amounts = tlu_lite_list(splice, node->inputs[1]);
    int64_t repeats = tlu_node_int(node, "mode", 0) != 0;
    tlu_lite_require(splice, amounts.count == 2 * x->shape.rank, "two amounts for each axis");
    for (int i = 0; i < amounts.count && !splice->error; i += 2) {
        int64_t extent = x->shape.dims[i / 2], before = amounts.at[i], after = amounts.at[i + 1];
        tlu_lite_require(splice,
                         MIN(before, after) >= 0 && MAX(before, after) < extent + repeats &&
                             extent <= INT32_MAX,
                         "borders no wider than what they mirror");
        if (splice->error || (!before && !after))
            continue;
        TluValue *positions = tlu_splice_count(splice, -before, before + extent + after);
        for (int64_t *it = positions->tensor->data, k = 0; k < positions->tensor->count; k++)
            it[k] = it[k] < 0         ? -it[k] - repeats
                    : it[k] >= extent ? 2 * (extent - 1) + repeats - it[k]
                                      : it[k];
        x = tlu_splice(splice, "Gather", TLU_INPUTS(x, positions),
                       TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", i / 2)));
    }
    return tlu_splice_op(splice, "Identity", x);
}

// `dims` are the height, the width and the depth.
static TluValue *image_of(TluSplice *splice, TluValue *x, bool has_columns, const int64_t *dims) {
    return tlu_splice_reshape(
        splice, x, (int64_t[]){-1, dims[0], dims[has_columns ? 1 : 2], dims[2]}, 3 + has_columns);
}

// SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, of which a dilated convolution can be made.
TluValue *tlu_lite_batch_blocks(TluSplice *splice, const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    TluList block = tlu_lite_list(splice, node->inputs[1]),
            amounts = tlu_lite_list(splice, node->inputs[2]);
    bool to_batch = *node->op_type == 'S', has_columns = block.count == 2;
    int64_t rows = block.at[0], columns = has_columns ? block.at[1] : 1;
    tlu_lite_require(splice,
                     x->shape.rank == 3 + has_columns && block.count == 1 + has_columns &&
                         MIN(rows, columns) > 0 && MAX(rows, columns) <= INT16_MAX,
                     "blocks along one or two axes");
    x = to_batch ? pad(splice, x, amounts, 1, zero_of(splice, x)) : x;
    if (splice->error)
        return NULL;
    int64_t height = x->shape.dims[1], width = has_columns ? x->shape.dims[2] : 1,
            depth = x->shape.dims[x->shape.rank - 1];
    if (to_batch) {
        tlu_lite_require(splice, height % rows == 0 && width % columns == 0,
                         "blocks that divide the padded image");
        x = tlu_splice_reshape(splice, x,
                               TLU_LIST(-1, height / rows, rows, width / columns, columns, depth));
        x = tlu_splice_transpose(splice, x, TLU_LIST(2, 4, 0, 1, 3, 5));
        return image_of(splice, x, has_columns, (int64_t[]){height / rows, width / columns, depth});
    }
    x = tlu_splice_reshape(splice, x, TLU_LIST(rows, columns, -1, height, width, depth));
    x = tlu_splice_transpose(splice, x, TLU_LIST(2, 3, 0, 4, 1, 5));
    if (splice->error)
        return NULL;
    for (int i = 0; i < amounts.count; i++)
        amounts.at[i] = -MAX(amounts.at[i], 0);
    return pad(splice,
               image_of(splice, x, has_columns, (int64_t[]){height * rows, width * columns, depth}),
               amounts, 1, NULL);
}

// Only the kernel for uint8 rescales a part, and it does so in float32.
static TluValue *part_of(TluSplice *splice, uint32_t input) {
    const TluNode *node = splice->origin;
    if (tlu_lite_scale(node, input) == 0 || tlu_type_is_float(node->inputs[input]->type))
        return node->inputs[input];
    TluLiteTensor x = tlu_lite_input(splice, input), y = tlu_lite_output(splice);
    if (x.scale == y.scale && x.zero == y.zero)
        return x.value;
    tlu_lite_require(splice, x.type == TLU_UINT8 && y.type == TLU_UINT8 && *node->op_type == 'C',
                     "the same scale and zero point for all its inputs and its output");
    float ratio = x.scale * (1 / y.scale);
    TluStaging it = tlu_stage_start(splice, "part");
    TluRef value = tlu_stage_take(&it, x.value);
    tlu_lite_set_ideal(&it,
                       tlu_emit_with(it.builder, TLU_MUL,
                                     tlu_emit_with(it.builder, TLU_SUB, value, x.zero), ratio),
                       y.zero, tlu_lite_type_range(y.type));
    value = tlu_emit_round(it.builder, tlu_emit_with(it.builder, TLU_MUL, value, ratio), TLU_F32);
    value = tlu_emit_round(
        it.builder, tlu_emit_with(it.builder, TLU_SUB, value, (float)x.zero * ratio), TLU_F32);
    value = tlu_emit_with(it.builder, TLU_ADD, tlu_emit_away(it.builder, value), y.zero);
    tlu_stage_hold(&it, value, 32, "the result of its rescale");
    return tlu_stage_site(&it, tlu_emit_into(it.builder, value, tlu_lite_type_range(y.type)),
                          y.type);
}

// CONCATENATION, and PACK, which joins along a new axis.
TluValue *tlu_lite_concatenate(TluSplice *splice, const TluNode *node) {
    TluValue **parts = tlu_new(splice->graph->arena, TluValue *, node->input_count);
    int64_t axis = tlu_node_int(node, "axis", 0);
    tlu_lite_require(splice, !tlu_node_int(node, "activation", 0), "no fused activation");
    for (uint32_t k = 0; k < node->input_count; k++)
        parts[k] = *node->op_type == 'P' ? unsqueeze(splice, part_of(splice, k), axis)
                                         : part_of(splice, k);
    return tlu_splice(splice, "Concat", NULL, parts, node->input_count,
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", axis)));
}

TluValue *tlu_lite_shape(TluSplice *splice, const TluNode *node) {
    return cast(splice, tlu_splice_op(splice, "Shape", node->inputs[0]), node->outputs[0]->type);
}

TluValue *tlu_lite_fill(TluSplice *splice, const TluNode *node) {
    return tlu_splice_op(splice, "Expand", node->inputs[1],
                         cast(splice, node->inputs[0], TLU_INT64));
}
