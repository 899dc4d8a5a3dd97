#include "src/ops/rewrites.h"

#include <float.h>

#include "src/ops/blocks.h"
#include "src/ops/integer_valued.h"
#include "src/ops/lower.h"
#include "src/ops/norms.h"
#include "src/ops/splice.h"
#include "src/program/interval.h"

enum { MAX_HOISTED = 16, MAX_OPERANDS = 5, GEMM_OF_ANY_RANK = 29 };

// The op `like` on these inputs, with its other inputs and its attributes.
static TluValue *apply_alike(TluSplice *splice, const char *op_type, const TluNode *like,
                             TluValue *x, TluValue *weights) {
    TluValue *inputs[MAX_OPERANDS];
    for (uint32_t k = 0; k < like->input_count; k++)
        inputs[k] = k == 0 ? x : k == 1 && weights ? weights : like->inputs[k];
    return tlu_splice(splice, op_type, NULL, inputs, like->input_count, like->attributes,
                      like->attribute_count,
                      .prepare = splice->graph->find_composite ? NULL : tlu_expose_integers);
}

// QONNX's ops for tensors whose channels are last. A Conv's weights have theirs last too.
static TluValue *expand_channels_last(TluSplice *splice, const TluNode *node) {
    const char *op_type = g_str_has_prefix(node->op_type, "MaxPool") ? "MaxPool" : node->op_type;
    tlu_splice_expect_one_output(splice);
    TluValue *x = tlu_splice_channels(splice, node->inputs[0], true);
    TluValue *weights =
        g_str_equal(op_type, "Conv") ? tlu_splice_channels(splice, node->inputs[1], true) : NULL;
    return tlu_splice_channels(splice, apply_alike(splice, op_type, node, x, weights), false);
}

static TluValue *flipped_if(TluSplice *splice, TluValue *x, const char *attribute) {
    return tlu_node_int(splice->origin, attribute, 0) && x->shape.rank > 1
               ? tlu_splice_flip(splice, x)
               : x;
}

static TluValue *times(TluSplice *splice, TluValue *x, const char *attribute) {
    double factor = tlu_node_float(splice->origin, attribute, 1);
    return factor == 1
               ? x
               : tlu_splice_op(splice, "Mul", x, tlu_splice_number(splice, x->type, factor));
}

// A Gemm whose left operand is a vector, or a stack of matrices.
static TluValue *expand_gemm(TluSplice *splice, const TluNode *node) {
    if (node->inputs[1]->shape.rank != 2)
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "'%s' is not a matrix",
                               node->inputs[1]->name);
    TluValue *a = flipped_if(splice, node->inputs[0], "transA"),
             *b = flipped_if(splice, node->inputs[1], "transB");
    TluValue *y = times(splice, tlu_splice_op(splice, "MatMul", a, b), "alpha");
    if (!tlu_node_input(node, 2) || tlu_node_float(node, "beta", 1) == 0)
        return y;
    return tlu_splice_op(splice, "Add", y, times(splice, node->inputs[2], "beta"));
}

// Whether a constant operand varies along nothing but the channels of the node's first input.
static bool is_per_channel(const TluNode *node, const TluTensor *constant) {
    const TluShape *x = &node->inputs[0]->shape;
    return constant->shape.rank <= x->rank && x->rank > 1 &&
           (constant->count == 1 ||
            (constant->count == x->dims[1] &&
             tlu_shape_align(&constant->shape, x->rank).dims[1] == x->dims[1]));
}

// Whether the node is a float function of its first input that never falls, in any channel.
static bool rises(const TluNode *node) {
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE) || node->input_count > MAX_OPERANDS ||
        node->op->role == TLU_ROLE_CAST || !tlu_node_is_constant_from(node, 1) ||
        !tlu_type_is_float(node->inputs[0]->type) ||
        node->outputs[0]->type != node->inputs[0]->type)
        return false;
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    const TluTensor *constants[MAX_OPERANDS] = {0};
    TluRef args[MAX_OPERANDS] = {tlu_emit_input(builder, 0)};
    int64_t channels = 1;
    for (uint32_t k = 1; k < tlu_node_data_inputs(node); k++) {
        constants[k] = node->inputs[k] ? tlu_lower_constant(arena, node, k) : NULL;
        if (constants[k] && !is_per_channel(node, constants[k]))
            return false;
        args[k] = tlu_emit_param(builder, k, TLU_F64);
        channels = MAX(channels, constants[k] ? constants[k]->count : 1);
    }
    TluProgram program =
        tlu_builder_finish(builder, arena, tlu_lower(builder, node, args), 1, MAX_OPERANDS);
    TluInterval *scratch = tlu_new(arena, TluInterval, program.length),
                all = tlu_interval(-FLT_MAX, FLT_MAX);
    bool does = true;
    for (int64_t i = 0; does && i < channels; i++) {
        double params[MAX_OPERANDS];
        for (int k = 0; k < MAX_OPERANDS; k++)
            params[k] = constants[k] ? tlu_tensor_get(constants[k], i % constants[k]->count) : 0;
        TluTrend trend = tlu_interval_run(&program, &all, params, scratch).trend;
        does = trend != TLU_FALLING && trend != TLU_TURNING;
    }
    return does;
}

// Lists the rising functions between a sum or a dequantizer and `x`, the last first. Returns their
// number, which is 0 if anything else lies between, or if `x` is as good as a source already.
static int find_rising(const TluValue *x, const TluNode **nodes) {
    int count = 0;
    bool computes = false;
    if (x->integrality != TLU_NOT_INTEGER_VALUED)
        return 0;
    for (; count < MAX_HOISTED && rises(x->producer); x = x->producer->inputs[0]) {
        nodes[count++] = x->producer;
        computes |= !tlu_node_is_identity(x->producer);
    }
    bool has_source =
        tlu_node_is_product(x->producer) || (tlu_node_is(x->producer, TLU_OP_ELEMENTWISE) &&
                                             x->producer->op->role == TLU_ROLE_DEQUANTIZE);
    return computes && has_source ? count : 0;
}

// The greatest f(x) is f of the greatest x, if f rises. So the pool moves to where there are
// integers.
static TluValue *expand_hoisted(TluSplice *splice, const TluNode *node) {
    const TluNode *nodes[MAX_HOISTED];
    int count = find_rising(node->inputs[0], nodes);
    TluValue *x = apply_alike(splice, node->op_type, node, nodes[count - 1]->inputs[0], NULL);
    while (count-- > 0)
        x = apply_alike(splice, nodes[count]->op->name, nodes[count], x, NULL);
    return x;
}

static bool is_empty_input(const TluValue *value) {
    return value && !value->is_constant && tlu_shape_count(&value->shape) == 0;
}

// A cache is empty before the first tokens, and then adds nothing to them.
static TluValue *expand_empty_cache(TluSplice *splice, const TluNode *node) {
    return tlu_splice_op(splice, "Identity", node->inputs[1]);
}

#define POOLING TLU_SLIDING "ceil_mode:i storage_order:i"
#define QONNX(name, ...) TLU_DIALECT("qonnx.custom_op." name, __VA_ARGS__, expand_channels_last)

static const TluOp CHANNELS_LAST_OPS[] = {
    QONNX("channels_last.BatchNormalization", 5, 5,
          "epsilon:f momentum:f spatial:i training_mode:i"),
    QONNX("channels_last.Conv", 2, 3, TLU_SLIDING "group:i"),
    QONNX("channels_last.MaxPool", 1, 1, POOLING),
    QONNX("general.MaxPoolNHWC", 1, 1, POOLING),
    {0},
};
static const TluOp STACKED_GEMM =
    TLU_DIALECT("Gemm", 2, 3, "alpha:f beta:f transA:i transB:i", expand_gemm);
static const TluOp EMPTY_CACHE = TLU_DIALECT("Concat", 2, 2, "axis:i", expand_empty_cache);
static const TluOp HOISTED_POOL = TLU_DIALECT("MaxPool", 1, 1, POOLING, expand_hoisted);

const TluOp *tlu_rewrite_of(const TluGraph *graph, const TluNode *node) {
    const TluValue *x = tlu_node_input(node, 0);
    if (!graph->allows_rewrites || !x)
        return NULL;
    if (g_str_equal(node->op_type, "RequantShift") && TLU_IS_ONE_OF(node->domain, "", "PACTOps"))
        return &TLU_REQUANT_SHIFT;
    if (*node->domain || g_str_equal(node->op_type, "SimplifiedLayerNormalization")) {
        g_autofree char *name =
            g_strconcat(*node->domain ? node->domain : "com.microsoft", ".", node->op_type, NULL);
        return tlu_op_among(
            (const TluOp *[]){CHANNELS_LAST_OPS, TLU_BLOCK_OPS, TLU_CONTRIB_NORM_OPS, NULL}, name);
    }
    if (g_str_equal(node->op_type, "Concat") && node->input_count == 2 && is_empty_input(x) &&
        node->inputs[1] && tlu_shape_count(&node->inputs[1]->shape) > 0)
        return &EMPTY_CACHE;
    if (tlu_blocked_dequantizer(node))
        return tlu_blocked_dequantizer(node);

    if (g_str_equal(node->op_type, "Add") && tlu_node_attribute(node, "in1_rq"))
        return &TLU_QUANTLIB_ADD;
    if (g_str_equal(node->op_type, "Gemm") && graph->opset >= GEMM_OF_ANY_RANK &&
        x->shape.rank > 0 && x->shape.rank != 2)
        return &STACKED_GEMM;
    bool may_hoist = TLU_IS_ONE_OF(node->op_type, "MaxPool", "GlobalMaxPool") &&
                     node->output_count == 1 && !graph->find_composite;
    return may_hoist && find_rising(x, (const TluNode *[MAX_HOISTED]){0}) ? &HOISTED_POOL : NULL;
}
