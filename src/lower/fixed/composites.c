#include "src/lower/fixed/composites.h"

#include "src/ops/footprint.h"
#include "src/ops/resize.h"

TluValue *tlu_splice_along(TluSplice *splice, const char *op_type, TluValue *const *inputs,
                           uint32_t count, int axis) {
    return tlu_splice(splice, op_type, NULL, inputs, count,
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", axis)));
}

TluValue *tlu_splice_permuted(TluSplice *splice, TluValue *x, const int64_t *perm, int rank) {
    return tlu_splice(splice, "Transpose", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_list_attribute(splice, "perm", perm, rank)));
}

TluValue *tlu_splice_shaped(TluSplice *splice, TluValue *x, TluShape shape) {
    return tlu_splice_reshape(splice, x, shape.dims, MAX(shape.rank, 0));
}

// The parts that Softmax, LogSoftmax and ReduceLogSumExp share: x - max(x), its Exp, and their sum.
typedef struct {
    TluValue *below, *weights, *total;
} Exponentials;

static Exponentials exponentials(TluSplice *splice, TluValue *x, TluAxes axes) {
    TluValue *below =
        tlu_splice_op(splice, "Sub", x, tlu_splice_reduced(splice, "ReduceMax", x, axes));
    TluValue *weights = tlu_splice_op(splice, "Exp", below);
    return (Exponentials){below, weights, tlu_splice_reduced(splice, "ReduceSum", weights, axes)};
}

TluValue *tlu_splice_softmax(TluSplice *splice, TluValue *x, TluAxes axes) {
    Exponentials parts = exponentials(splice, x, axes);
    return tlu_splice_op(splice, "Mul", parts.weights,
                         tlu_splice_op(splice, "Reciprocal", parts.total));
}

static TluAxes softmax_axes(TluSplice *splice) {
    bool flattens = splice->graph->opset < 13;
    return tlu_splice_axes(splice, splice->origin->inputs[0],
                           tlu_node_int(splice->origin, "axis", flattens ? 1 : -1), flattens);
}

TluValue *tlu_expand_softmax(TluSplice *splice, const TluNode *node) {
    return tlu_splice_softmax(splice, node->inputs[0], softmax_axes(splice));
}

static TluValue *expand_log_softmax(TluSplice *splice, const TluNode *node) {
    Exponentials parts = exponentials(splice, node->inputs[0], softmax_axes(splice));
    TluValue *logarithm = tlu_splice_op(splice, "Log", parts.total);
    return tlu_splice_op(splice, "Sub", parts.below, logarithm);
}

static TluValue *times_attribute(TluSplice *splice, TluValue *x, const char *name) {
    double factor = tlu_node_float(splice->origin, name, 1);
    return factor == 1 ? x : tlu_splice_with(splice, "Mul", x, factor);
}

// The product is rebased before its bias is added.
static TluValue *expand_gemm(TluSplice *splice, const TluNode *node) {
    TluAttribute flips[] = {tlu_splice_int(splice, "transA", tlu_node_int(node, "transA", 0)),
                            tlu_splice_int(splice, "transB", tlu_node_int(node, "transB", 0))};
    TluValue *y = tlu_splice(splice, "Gemm", .inputs = node->inputs, 2, flips, 2);
    y = times_attribute(splice, y, "alpha");
    if (tlu_node_input(node, 2))
        y = tlu_splice_op(splice, "Add", y, times_attribute(splice, node->inputs[2], "beta"));
    return y;
}

// Applies another reduction, with the axes and attributes of the origin.
static TluValue *reduced_alike(TluSplice *splice, const char *op_type, TluValue *x) {
    const TluNode *origin = splice->origin;
    return tlu_splice(splice, op_type, TLU_INPUTS(x, tlu_node_input(origin, 1)), origin->attributes,
                      origin->attribute_count);
}

// ReduceL1, ReduceL2, ReduceLogSum and ReduceSumSquare.
static TluValue *expand_reduction(TluSplice *splice, const TluNode *node) {
    bool is_logarithm = g_str_has_suffix(node->op_type, "LogSum");
    TluValue *x = node->inputs[0];
    if (!is_logarithm)
        x = g_str_has_suffix(node->op_type, "L1") ? tlu_splice_op(splice, "Abs", x)
                                                  : tlu_splice_op(splice, "Mul", x, x);
    x = reduced_alike(splice, "ReduceSum", x);
    if (is_logarithm || g_str_has_suffix(node->op_type, "L2"))
        x = tlu_splice_op(splice, is_logarithm ? "Log" : "Sqrt", x);
    return x;
}

static TluValue *expand_log_sum_exp(TluSplice *splice, const TluNode *node) {
    TluFootprint footprint = {0};
    tlu_footprint_of(splice->graph, node, &footprint, &splice->error);
    TluValue *x = node->inputs[0], *weights = exponentials(splice, x, footprint.axes).weights;
    TluValue *logarithm = tlu_splice_op(splice, "Log", reduced_alike(splice, "ReduceSum", weights));
    return tlu_splice_op(splice, "Add", logarithm, reduced_alike(splice, "ReduceMax", x));
}

TluValue *tlu_splice_triangle(TluSplice *splice, const TluValue *x, int64_t diagonal,
                              bool is_upper) {
    if (x->shape.rank < 2 || tlu_shape_count(&x->shape) < 0)
        tlu_splice_refuse(splice, "its input is not a matrix of known shape");
    TluShape shape = tlu_shape_align(splice->error ? &TLU_SCALAR_SHAPE : &x->shape, 2);
    TluTensor *kept = tlu_tensor_new(splice->graph->arena, TLU_BOOL, &shape);
    for (int64_t i = 0; i < kept->count; i++) {
        int64_t above = i % shape.dims[1] - i / shape.dims[1];
        ((uint8_t *)kept->data)[i] = is_upper ? above >= diagonal : above <= diagonal;
    }
    return tlu_splice_tensor(splice, kept);
}

// Exporters use Trilu to make a causal mask.
static TluValue *expand_triangle(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0], *offset = tlu_splice_constant(splice, 1);
    TluValue *kept =
        tlu_splice_triangle(splice, x, offset ? tlu_tensor_get_int(offset->tensor, 0) : 0,
                            tlu_node_int(node, "upper", 1));
    TluValue *zero = tlu_splice_number(splice, x->type ? x->type : TLU_FLOAT32, 0);
    return tlu_splice_op(splice, "Where", kept, x, zero);
}

// An AveragePool whose divisor shrinks at the borders becomes one that divides by the full
// footprint everywhere, followed by a Mul that corrects the borders.
static TluValue *expand_uneven_pool(TluSplice *splice, const TluNode *node) {
    TluFootprint footprint;
    TluArena *arena = splice->graph->arena;
    if (!tlu_footprint_of(splice->graph, node, &footprint, &splice->error))
        return NULL;
    int n = footprint.output.rank - 2;
    int64_t kernel[TLU_MAX_RANK], strides[TLU_MAX_RANK], dilations[TLU_MAX_RANK],
        pads[2 * TLU_MAX_RANK];
    const TluField *gain = tlu_footprint_make_even(arena, node, &footprint);
    for (int i = 0; i < n; i++) {
        const TluSlide *slide = &footprint.sliding.slides[i];
        kernel[i] = slide->kernel;
        strides[i] = slide->stride;
        dilations[i] = slide->dilation;
        pads[i] = slide->padding_before;
        pads[n + i] = slide->padding_after;
    }
    TluAttribute even[] = {tlu_splice_list_attribute(splice, "kernel_shape", kernel, n),
                           tlu_splice_list_attribute(splice, "strides", strides, n),
                           tlu_splice_list_attribute(splice, "dilations", dilations, n),
                           tlu_splice_list_attribute(splice, "pads", pads, 2 * n),
                           tlu_splice_int(splice, "count_include_pad", 1)};
    TluValue *mean =
        tlu_splice(splice, "AveragePool", .inputs = node->inputs, 1, even, G_N_ELEMENTS(even));
    return tlu_splice_op(splice, "Mul", mean, tlu_splice_tensor(splice, gain));
}

static bool is_uneven_pool(const TluNode *node) {
    TluFootprint footprint;
    return g_str_equal(node->op->name, "AveragePool") &&
           tlu_footprint_sliding(node, NULL, &footprint, NULL) &&
           tlu_shape_count(&footprint.output) >= 0 &&
           !tlu_footprint_check_divisor(node, &footprint, NULL);
}

static const TluOp UNEVEN_POOL = TLU_DIALECT(
    "AveragePool", 1, 1, TLU_SLIDING "ceil_mode:i count_include_pad:i", expand_uneven_pool);

static const TluOp COMPOSITES[] = {
    TLU_DIALECT("Gemm", 2, 3, "alpha:f beta:f transA:i transB:i", expand_gemm),
    TLU_DIALECT("LogSoftmax", 1, 1, "axis:i", expand_log_softmax),
    TLU_DIALECT("ReduceL1", 1, 2, TLU_REDUCING, expand_reduction),
    TLU_DIALECT("ReduceL2", 1, 2, TLU_REDUCING, expand_reduction),
    TLU_DIALECT("ReduceLogSum", 1, 2, TLU_REDUCING, expand_reduction),
    TLU_DIALECT("ReduceLogSumExp", 1, 2, TLU_REDUCING, expand_log_sum_exp),
    TLU_DIALECT("ReduceSumSquare", 1, 2, TLU_REDUCING, expand_reduction),
    TLU_DIALECT("Softmax", 1, 1, "axis:i", tlu_expand_softmax),
    TLU_DIALECT("Trilu", 1, 2, "upper:i", expand_triangle),
    {0},
};

const TluOp *tlu_composite(const TluNode *node) {
    const TluOp *const TABLES[] = {COMPOSITES,
                                   TLU_ATTENTION_OPS,
                                   TLU_CONTRACTION_OPS,
                                   TLU_INDEXING_OPS,
                                   TLU_NORM_OPS,
                                   TLU_RECURRENT_OPS,
                                   NULL};
    return is_uneven_pool(node) ? &UNEVEN_POOL : tlu_op_among(TABLES, node->op->name);
}

const TluOp *tlu_composite_first(const TluGraph *graph, const TluNode *node) {
    g_autofree char *name =
        g_strconcat(node->domain, *node->domain ? "." : "", node->op_type, NULL);
    const TluOp *op = graph->allows_rewrites
                          ? tlu_op_among((const TluOp *[]){TLU_DECODER_OPS, NULL}, name)
                          : NULL;
    if (op || *node->domain)
        return op;
    return tlu_node_interpolates(node)          ? &TLU_LINEAR_RESIZE
           : g_str_equal(node->op_type, "Scan") ? &TLU_SCAN
                                                : NULL;
}
