// Expands the normalizations, into patterns that facts.c recognises and can bound.
#include <math.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/norms.h"

static TluValue *normalized(TluSplice *splice, TluValue *x, int64_t first_axis, bool centres) {
    tlu_splice_expect_one_output(splice);
    return tlu_splice_normalized(splice, x, first_axis, centres, 1e-5F);
}

static TluValue *expand_layer_norm(TluSplice *splice, const TluNode *node) {
    TluValue *x = normalized(splice, node->inputs[0], tlu_node_int(node, "axis", -1),
                             !g_str_has_prefix(node->op_type, "RMS"));
    return tlu_splice_affine(splice, x, node->inputs[1], tlu_node_input(node, 2));
}

// Reads a constant input as a field that runs along the channels of the first input.
static const TluField *per_channel(TluSplice *splice, uint32_t input) {
    const TluTensor *tensor = tlu_splice_constant(splice, input)->tensor;
    TluShape shape = tlu_shape_along(splice->origin->inputs[0]->shape.rank - 1, tensor->count);
    return tlu_field_from_tensor(splice->graph->arena,
                                 tlu_tensor_view(splice->graph->arena, tensor, &shape));
}

static TluValue *expand_instance_norm(TluSplice *splice, const TluNode *node) {
    TluValue *x = normalized(splice, node->inputs[0], 2, true);
    TluValue *gain = tlu_splice_tensor(splice, per_channel(splice, 1));
    TluValue *bias = tlu_splice_tensor(splice, per_channel(splice, 2));
    return tlu_splice_affine(splice, x, gain, bias);
}

// Before opset 21 it has one gain and one bias for each group.
static TluValue *expand_group_norm(TluSplice *splice, const TluNode *node) {
    TluShape shape = node->inputs[0]->shape,
             groups = {3, {0, tlu_node_int(node, "num_groups", 0), -1}};
    if (shape.rank < 2 || tlu_shape_count(&shape) < 0)
        return tlu_splice_refuse(splice, "the shape of its input is unknown");
    if (groups.dims[1] < 1 || shape.dims[1] % groups.dims[1])
        return tlu_splice_fail(splice, TLU_BAD_INPUT,
                               "its num_groups does not divide its channels");
    TluValue *x = normalized(splice, tlu_splice_shaped(splice, node->inputs[0], groups), 2, true);
    TluValue *gain = tlu_splice_constant(splice, 1), *bias = tlu_splice_constant(splice, 2);
    TluShape each = {2, {-1, 1}};
    x = tlu_splice_shaped(splice, x, (TluShape){3, {0, gain->tensor->count, -1}});
    gain = tlu_splice_shaped(splice, gain, each);
    x = tlu_splice_affine(splice, x, gain, tlu_splice_shaped(splice, bias, each));
    shape.dims[0] = 0;
    return tlu_splice_shaped(splice, x, shape);
}

static TluValue *expand_lp_norm(TluSplice *splice, const TluNode *node) {
    int64_t p = tlu_node_int(node, "p", 2);
    if (p != 1 && p != 2)
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "its p must be 1 or 2");
    TluValue *x = node->inputs[0],
             *terms = p == 1 ? tlu_splice_op(splice, "Abs", x) : tlu_splice_op(splice, "Mul", x, x);
    TluAxes axes = tlu_splice_axes(splice, x, tlu_node_int(node, "axis", -1), false);
    TluValue *norm = tlu_splice_reduced(splice, "ReduceSum", terms, axes);
    norm = p == 1 ? norm : tlu_splice_op(splice, "Sqrt", norm);
    return tlu_splice_op(splice, "Div", x, norm);
}

static double root_of_sum(double a, double b) {
    return sqrt(a + b);
}

static TluValue *expand_batch_norm(TluSplice *splice, const TluNode *node) {
    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    TluArena *arena = splice->graph->arena;
    const TluField *epsilon = tlu_field_scalar(arena, tlu_node_float(node, "epsilon", 1e-5F));
    const TluField *root =
        tlu_field_combine(arena, root_of_sum, per_channel(splice, VARIANCE), epsilon);
    const TluField *gain = tlu_field_combine(arena, tlu_over, per_channel(splice, SCALE), root);
    const TluField *moved = tlu_field_combine(arena, tlu_times, per_channel(splice, MEAN), gain);
    TluValue *bias = tlu_splice_tensor(
        splice, tlu_field_combine(arena, tlu_minus, per_channel(splice, BIAS), moved));
    return tlu_splice_affine(splice, node->inputs[0], tlu_splice_tensor(splice, gain), bias);
}

#define NORM "axis:i epsilon:f stash_type:i"

const TluOp TLU_NORM_OPS[] = {
    TLU_DIALECT("BatchNormalization", 5, 5, "epsilon:f momentum:f spatial:i training_mode:i",
                expand_batch_norm),
    TLU_DIALECT("GroupNormalization", 3, 3, "epsilon:f num_groups:i stash_type:i",
                expand_group_norm),
    TLU_DIALECT("InstanceNormalization", 3, 3, "epsilon:f", expand_instance_norm),
    TLU_DIALECT("LayerNormalization", 2, 3, NORM, expand_layer_norm),
    TLU_DIALECT("LpNormalization", 1, 1, "axis:i p:i", expand_lp_norm),
    TLU_DIALECT("RMSNormalization", 2, 2, NORM, expand_layer_norm),
    {0},
};
