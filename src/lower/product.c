// Lowers Conv, ConvTranspose, Gemm and MatMul: the integers go to the net, and the scales and any
// float bias to the source of the result.
#include "src/net/product.h"

#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/ops/fold.h"
#include "src/ops/footprint.h"

// Finding the extremes of a constant takes a pass over it, which wider floats have no need of.
static bool check_constant(const TluEmitter *emitter, const TluNode *node, TluValue *value,
                           const TluQuantized *constant, GError **error) {
    const TluSource *source;
    return (constant->precision != TLU_F16 && constant->precision != TLU_BF16) ||
           (tlu_source_of(emitter, value, TLU_ALL_AXES, &source, error) &&
            tlu_check_unrounded(node, value, source, error));
}

// Sets the operand's integers and zero point among `operands`, and its scale.
static bool read_operand(const TluEmitter *emitter, const TluNode *node, int side,
                         TluNetNode **operands, const TluField **scale, GError **error) {
    TluValue *value = node->inputs[side];
    const TluSource *source = emitter->sources[value->id];
    TluQuantized constant = {0};
    if (value->is_constant && !tlu_quantized_constant(emitter, value, &constant, error))
        return false;
    if (source ? source->slack > 0 : !constant.integers)
        return tlu_refuse_floats(value, error);
    if (source && !tlu_field_is(source->offset, 0))
        return tlu_unsupported(error, "it computes on floats: '%s' has had a float bias added",
                               value->name);
    if (source ? !tlu_check_unrounded(node, value, source, error)
               : !check_constant(emitter, node, value, &constant, error))
        return false;
    operands[side] = source ? source->x : tlu_emit_quantized(emitter, value, &constant);
    operands[TLU_LEFT_ZERO + side] =
        tlu_emit_constant(emitter, TLU_INTEGER, source ? source->zero : constant.zero);
    *scale = source ? source->scale : constant.scale;
    return true;
}

static double narrowed_product(double a, double b) {
    return tlu_round(a * b, TLU_F32);
}

// How a bias is reshaped to broadcast against the product.
static const TluLayout *align_bias(TluArena *arena, const TluNode *node, const TluValue *bias) {
    TluLayout *align = tlu_layout_new(arena, &bias->shape, 1);
    TluShape channels = tlu_shape_filled(node->inputs[1]->shape.rank - 1, 1);
    channels.dims[0] = bias->tensor->count;
    if (node->op->role != TLU_ROLE_GEMM)
        tlu_layout_reshape(align, &channels);
    return align;
}

const TluField *tlu_product_bias(const TluEmitter *emitter, const TluNode *node, GError **error) {
    TluArena *arena = emitter->arena;
    TluValue *value = tlu_node_input(node, 2);
    if (!value)
        return emitter->zero->tensor;
    if (!value->is_constant)
        return tlu_error_set(error, TLU_UNSUPPORTED, "its bias '%s' is known only at run time",
                             value->name);
    if (!tlu_fold(emitter->graph, value, error))
        return NULL;
    const TluField *bias = tlu_field_from_tensor(arena, value->tensor);
    return tlu_field_combine(arena, tlu_times,
                             tlu_layout_push(arena, align_bias(arena, node, value), bias, NULL),
                             tlu_field_scalar(arena, tlu_node_float(node, "beta", 1)));
}

// A quantized bias at the scale of the sum goes into the accumulator. Any other is an offset.
static bool read_bias(const TluEmitter *emitter, const TluNode *node, TluSource *sum,
                      TluNetNode **operands, GError **error) {
    TluArena *arena = emitter->arena;
    TluValue *value = tlu_node_input(node, 2);
    TluQuantized bias;
    if (!value)
        return true;
    const TluField *offset = tlu_product_bias(emitter, node, error);
    if (!offset || !tlu_quantized_constant(emitter, value, &bias, error))
        return false;
    const TluLayout *align = align_bias(arena, node, value);
    const TluField *beta = tlu_field_scalar(arena, tlu_node_float(node, "beta", 1));
    const TluField *wanted = tlu_field_combine(arena, narrowed_product, sum->scale, beta);
    if (bias.integers && tlu_field_is(beta, 1) && tlu_node_float(node, "alpha", 1) == 1 &&
        tlu_field_equal(tlu_layout_push(arena, align, bias.scale, NULL), wanted) &&
        check_constant(emitter, node, value, &bias, NULL)) {
        const TluField *steps = tlu_field_combine(
            arena, tlu_minus, tlu_field_from_tensor(arena, bias.integers), bias.zero);
        operands[TLU_BIAS] =
            tlu_emit_constant(emitter, TLU_INTEGER, tlu_layout_push(arena, align, steps, NULL));
        sum->bias = TLU_BIAS_ACCUMULATOR;
    } else {
        sum->offset = offset;
        sum->bias = TLU_BIAS_OFFSET;
    }
    return true;
}

// Gives the product its op, its variant and its attributes.
static bool describe(TluArena *arena, const TluNode *node, TluNetNode *product, GError **error) {
    TluRole role = node->op->role;
    TluFootprint window;
    if (role == TLU_ROLE_GEMM || role == TLU_ROLE_MATMUL) {
        int64_t flips[] = {tlu_node_int(node, "transA", 0) != 0,
                           tlu_node_int(node, "transB", 0) != 0};
        bool picks = node->inputs[0]->is_one_hot && node->inputs[1]->is_constant;
        product->op = TLU_NET_MATMUL;
        product->variant = role == TLU_ROLE_GEMM ? TLU_MATMUL_MATRICES
                           : picks               ? TLU_MATMUL_ONE_HOT
                                                 : TLU_MATMUL_STACKED;
        product->attributes = tlu_arena_copy(arena, flips, 1, sizeof flips);
        product->attribute_count = G_N_ELEMENTS(flips);
        return true;
    }
    if (!tlu_footprint_sliding(node, &node->inputs[1]->shape, &window, error))
        return false;
    product->variant = role == TLU_ROLE_CONV ? TLU_CONVOLVE_FORWARD : TLU_CONVOLVE_TRANSPOSED;
    product->sliding = tlu_arena_copy(arena, &window.sliding, 1, sizeof window.sliding);
    product->attribute_count = tlu_sliding_size(window.output.rank - 2);
    return true;
}

static bool find_scale(const TluEmitter *emitter, const TluNode *node, const TluNetNode *product,
                       const TluField **scales, TluSource *sum, GError **error) {
    if (tlu_product_terms(product) < 0)
        return tlu_unsupported(error, "the shapes of its operands are unknown");
    if (MAX(tlu_product_rank(product, TLU_LEFT), tlu_product_rank(product, TLU_RIGHT)) >=
        TLU_MAX_RANK)
        return tlu_unsupported(error, "its operands have more than %d axes", TLU_MAX_RANK - 1);
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluField *own[2];
    for (int side = TLU_RIGHT; side >= TLU_LEFT; side--)
        if (!(own[side] = tlu_product_restate(arena, product, side, scales[side])))
            return tlu_unsupported(
                error,
                "the scale of '%s' varies along an axis that it sums, so the sum is no integer",
                node->inputs[side]->name);
    const TluField *scale =
        tlu_field_combine(arena, tlu_times, tlu_field_combine(arena, tlu_times, own[0], own[1]),
                          tlu_field_scalar(arena, tlu_node_float(node, "alpha", 1)));
    sum->scale = tlu_field_keep(emitter->bounds.fields, scale);
    return tlu_arena_check(arena, error);
}

const TluSource *tlu_source_product(const TluEmitter *emitter, const TluNode *node,
                                    GError **error) {
    TluNetNode *operands[TLU_BIAS + 1] = {[TLU_BIAS] = emitter->zero};
    TluNetNode product = tlu_node_like(node->outputs[0], TLU_NET_CONVOLUTION);
    TluSource *sum = tlu_accumulator_new(emitter, node, NULL);
    const TluField *scales[2];
    product.operands = operands;
    product.operand_count = G_N_ELEMENTS(operands);
    if (!describe(emitter->arena, node, &product, error) ||
        !read_operand(emitter, node, TLU_RIGHT, operands, &scales[TLU_RIGHT], error) ||
        !read_operand(emitter, node, TLU_LEFT, operands, &scales[TLU_LEFT], error) ||
        !find_scale(emitter, node, &product, scales, sum, error) ||
        !read_bias(emitter, node, sum, operands, error))
        return NULL;
    bool is_dense = product.op == TLU_NET_MATMUL && node->inputs[1]->is_constant &&
                    node->inputs[1]->shape.rank <= 2;
    sum->kind = is_dense ? TLU_DENSE_SUM : TLU_PRODUCT_SUM;
    TluNetNode *x = tlu_net_add(emitter->net, product);
    return tlu_net_bounds_extend(&emitter->bounds, error) ? tlu_source_with(emitter, sum, x) : NULL;
}
