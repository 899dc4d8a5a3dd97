#include "src/ops/norms.h"

TluValue *tlu_splice_affine(TluSplice *splice, TluValue *x, TluValue *gain, TluValue *bias) {
    x = tlu_splice_op(splice, "Mul", x, gain);
    return bias ? tlu_splice_op(splice, "Add", x, bias) : x;
}

TluValue *tlu_splice_normalized(TluSplice *splice, TluValue *x, int64_t first_axis, bool centres,
                                float epsilon) {
    TluAxes axes = tlu_splice_axes(splice, x, first_axis, true);
    if (centres)
        x = tlu_splice_op(splice, "Sub", x, tlu_splice_reduced(splice, "ReduceMean", x, axes));
    TluValue *variance =
        tlu_splice_reduced(splice, "ReduceMean", tlu_splice_op(splice, "Mul", x, x), axes);
    double own = tlu_node_float(splice->origin, "epsilon", epsilon);
    TluValue *root = tlu_splice_op(splice, "Sqrt", tlu_splice_with(splice, "Add", variance, own));
    return tlu_splice_op(splice, "Mul", x, tlu_splice_op(splice, "Reciprocal", root));
}

// The constants that the expansion adds are float32, as onnxruntime's own sums are.
static void check_input(TluSplice *splice, const TluValue *x) {
    if (splice->graph->find_composite)
        return;
    if (!splice->graph->takes_subnets)
        tlu_splice_refuse(
            splice,
            "it has no table; integers can stand in for it only where tables are not all rounded, so name those to round in --sites");
    if (x->type != TLU_FLOAT32)
        tlu_splice_refuse(splice, "its input '%s' is not float32", x->name);
}

static TluValue *expand_simplified(TluSplice *splice, const TluNode *node) {
    tlu_splice_expect_one_output(splice);
    check_input(splice, node->inputs[0]);
    TluValue *y = tlu_splice_normalized(splice, node->inputs[0], tlu_node_int(node, "axis", -1),
                                        false, 1e-5F);
    return tlu_splice_affine(splice, y, node->inputs[1], NULL);
}

// It adds its second input and a bias first, and can give that sum as its fourth output.
static TluValue *expand_skip(TluSplice *splice, const TluNode *node) {
    enum { X, SKIP, GAIN, SUM = 3 };
    bool centres = !strstr(node->op_type, "Simplified");
    TluValue *before = tlu_node_input(node, GAIN + 1 + centres);
    check_input(splice, node->inputs[X]);
    for (uint32_t i = 1; i < node->output_count; i++)
        if (i != SUM && node->outputs[i] && node->outputs[i]->is_used)
            tlu_splice_refuse(splice, "its output '%s' is used", node->outputs[i]->name);
    TluValue *x = tlu_splice_op(splice, "Add", node->inputs[X], node->inputs[SKIP]);
    x = before ? tlu_splice_op(splice, "Add", x, before) : x;
    TluValue *y = tlu_splice_normalized(splice, x, -1, centres, 1e-12F);
    TluValue *sum = node->output_count > SUM && node->outputs[SUM]
                        ? tlu_splice_op(splice, "Identity", x)
                        : NULL;
    y = tlu_splice_affine(splice, y, node->inputs[GAIN],
                          centres ? tlu_node_input(node, GAIN + 1) : NULL);
    if (sum && !splice->error)
        tlu_splice_give(splice, SUM, sum);
    return y;
}

const TluOp TLU_CONTRIB_NORM_OPS[] = {
    TLU_DIALECT("com.microsoft.SimplifiedLayerNormalization", 2, 2, "axis:i epsilon:f stash_type:i",
                expand_simplified),
    TLU_DIALECT("com.microsoft.SkipLayerNormalization", 3, 5, "epsilon:f", expand_skip),
    TLU_DIALECT("com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, "epsilon:f", expand_skip),
    {0},
};
