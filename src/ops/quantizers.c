// The ops that change a tensor's type: QuantizeLinear, DequantizeLinear and Cast.
#include <limits.h>

#include "src/ops/lower.h"
#include "src/ops/operand.h"
#include "src/tables/rebase.h"

enum { DATA, SCALE, ZERO };

static TluRef zero_point(const TluLowering *at) {
    return tlu_node_input(at->node, ZERO) ? at->args[ZERO] : tlu_emit_literal(at->builder, 0);
}

static TluType type_attribute(const TluNode *node, const char *name, TluType absent) {
    int64_t given = tlu_node_int(node, name, 0);
    return given ? tlu_type_numbered(given) : absent;
}

static TluType division_type(const TluNode *node) {
    return type_attribute(node, "precision", node->inputs[SCALE]->type);
}

static TluRef quantize(const TluLowering *at) {
    TluBuilder *builder = at->builder;
    TluType type = at->node->outputs[0]->type;
    TluPrecision precision = tlu_type_precision(division_type(at->node));
    TluRef x = tlu_emit_round(builder, at->args[DATA], precision);
    x = tlu_emit2(builder, TLU_DIV, x, tlu_emit_round(builder, at->args[SCALE], precision));
    x = tlu_emit1(builder, TLU_RINT, tlu_emit_round(builder, x, precision));
    // Rounding the sum is harmless, since one too large for this precision saturates either way.
    x = tlu_emit_round(builder, tlu_emit2(builder, TLU_ADD, x, zero_point(at)),
                       tlu_type_precision(type));
    x = tlu_emit_with(builder, TLU_MAX, x, tlu_type_min(type));
    return tlu_emit_with(builder, TLU_MIN, x, tlu_type_max(type));
}

static TluRef dequantize(const TluLowering *at) {
    TluRef x = tlu_emit2(at->builder, TLU_SUB, at->args[DATA], zero_point(at));
    x = tlu_emit_round(at->builder, x, tlu_type_precision(at->node->inputs[DATA]->type));
    return tlu_emit2(at->builder, TLU_MUL, x, at->args[SCALE]);
}

// onnxruntime rounds a float when it casts to an integer type narrower than a byte. For wider types
// it truncates, which the caller does.
static TluRef cast(const TluLowering *at) {
    TluType to = at->node->outputs[0]->type;
    bool rounds = tlu_type_is_float(at->node->inputs[DATA]->type) && tlu_type_bits(to) < CHAR_BIT;
    if (to != TLU_BOOL)
        return rounds ? tlu_emit_away(at->builder, at->args[DATA]) : at->args[DATA];
    TluRef is_zero = tlu_emit_with(at->builder, TLU_EQUAL, at->args[DATA], 0);
    return tlu_emit_with(at->builder, TLU_EQUAL, is_zero, 0);
}

static int quantized_axis(const TluNode *node) {
    int64_t axis = tlu_node_int(node, "axis", 1);
    int rank = node->inputs[DATA]->shape.rank;
    return (int)(axis < 0 ? axis + rank : axis);
}

static const TluTensor *spread_blocks(TluArena *arena, const TluNode *node,
                                      const TluTensor *constant) {
    int axis = quantized_axis(node);
    int64_t block = tlu_node_int(node, "block_size", 0);
    TluShape length = tlu_shape_filled(1, node->inputs[DATA]->shape.dims[axis]);
    TluTensor *positions = tlu_tensor_new(arena, TLU_INT64, &length);
    for (int64_t i = 0; i < positions->count; i++)
        ((int64_t *)positions->data)[i] = i / block;
    TluLayout *layout = tlu_layout_new(arena, &constant->shape, 1);
    tlu_layout_take(layout, axis, positions->count, 0, 0, TLU_BORDER_EDGE)->positions = positions;
    return tlu_layout_apply(arena, layout, constant);
}

static const TluTensor *along_axis(TluArena *arena, const TluNode *node,
                                   const TluTensor *constant) {
    if (constant->count == 1)
        return tlu_tensor_view(arena, constant, &TLU_SCALAR_SHAPE);
    if (tlu_node_int(node, "block_size", 0) > 0)
        return spread_blocks(arena, node, constant);
    TluShape shape =
        tlu_shape_along(node->inputs[DATA]->shape.rank - quantized_axis(node), constant->count);
    return tlu_tensor_view(arena, constant, &shape);
}

// Fails unless a scale or zero point is per tensor, per axis or per block of the data.
static bool check_granularity(TluNode *node, const TluTensor *constant, GError **error) {
    TluShape *data = &node->inputs[DATA]->shape;
    int64_t block = tlu_node_int(node, "block_size", 0);
    int axis;
    if (!constant || constant->count == 1)
        return true;
    if (data->rank < 0)
        return tlu_unsupported(error, "it is per channel, and the rank of its input is unknown");
    if (!tlu_axis(tlu_node_int(node, "axis", 1), data->rank, &axis, error))
        return false;
    if (block > 0 ? tlu_shape_count(data) < 0 : data->dims[axis] < 0)
        return tlu_unsupported(error, "it is per channel, and the shape of its input is unknown");
    TluShape expected = block > 0 ? *data : tlu_shape_filled(1, data->dims[axis]);
    if (block > 0)
        expected.dims[axis] = data->dims[axis] / block + (data->dims[axis] % block != 0);
    if (block > 0 ? tlu_shape_equal(&constant->shape, &expected)
                  : constant->count == expected.dims[0])
        return true;
    return tlu_bad_input(error, "its scale or zero point has shape %s, but axis %d of %s needs %s",
                         tlu_shape_text(&constant->shape).text, axis, tlu_shape_text(data).text,
                         tlu_shape_text(&expected).text);
}

static bool check_parameters(TluGraph *graph, TluNode *node, GError **error) {
    const TluTensor *scale, *zero;
    if (!tlu_operands_are_fixed(node))
        return tlu_unsupported(error, "its scale or zero point is known only at run time; "
                                      "quantize the model statically");
    if (!tlu_operand_constant(graph, node, SCALE, &scale, error) ||
        !tlu_operand_constant(graph, node, ZERO, &zero, error))
        return false;
    if (!tlu_type_is_float(scale->type) || (zero && !tlu_type_is_integer(zero->type)))
        return tlu_unsupported(error,
                               "its scale is not a float, or its zero point is not an integer");
    return tlu_check_scale(scale, node->inputs[SCALE]->name, error) &&
           check_granularity(node, scale, error) && check_granularity(node, zero, error);
}

static bool infer_quantize(TluGraph *graph, TluNode *node, GError **error) {
    const TluValue *zero = tlu_node_input(node, ZERO);
    TluType type = zero ? zero->type : type_attribute(node, "output_dtype", TLU_UINT8);
    tlu_value_describe(node->outputs[0], type, &node->inputs[DATA]->shape);
    if (!check_parameters(graph, node, error))
        return false;
    if (!tlu_type_is_integer(type) || !tlu_type_is_float(division_type(node)))
        return tlu_unsupported(error, "it quantizes to %s in the precision of %s",
                               tlu_type_name(type), tlu_type_name(division_type(node)));
    return true;
}

static bool infer_dequantize(TluGraph *graph, TluNode *node, GError **error) {
    TluValue *data = node->inputs[DATA];
    const TluValue *zero = tlu_node_input(node, ZERO);
    TluType type = type_attribute(node, "output_dtype", node->inputs[SCALE]->type);
    tlu_value_describe(node->outputs[0], type, &data->shape);
    if (data->type == TLU_TYPE_UNKNOWN && zero)
        data->type = zero->type; // nothing else gives the type of an unknown op's output
    if (!check_parameters(graph, node, error))
        return false;
    return (tlu_type_is_integer(data->type) && tlu_type_is_float(type)) ||
           tlu_unsupported(error, "it dequantizes %s to %s", tlu_type_name(data->type),
                           tlu_type_name(type));
}

static bool infer_cast(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    const TluValue *like = tlu_node_input(node, 1);
    if (!like && !tlu_node_int(node, "to", 0))
        return tlu_bad_input(error, "it has no attribute 'to'");
    return tlu_infer_broadcast(node, like ? like->type : type_attribute(node, "to", 0), error);
}

#define ROW(name, least, most, attributes, function, purpose, alignment)                           \
    {                                                                                              \
        name, TLU_OP_ELEMENTWISE, least, most, attributes, infer_##function, function,             \
            .role = TLU_ROLE_##purpose, .align = (alignment)                                       \
    }
#define DEQUANTIZING "axis:i block_size:i output_dtype:i"
#define QUANTIZING DEQUANTIZING " precision:i saturate:i"

// `saturate` and `round_mode` concern only the float8 types, which are refused.
const TluOp TLU_QUANTIZER_OPS[] = {
    ROW("QuantizeLinear", 2, 3, QUANTIZING, quantize, QUANTIZE, along_axis),
    ROW("com.microsoft.QuantizeLinear", 2, 3, QUANTIZING, quantize, QUANTIZE, along_axis),
    ROW("DequantizeLinear", 2, 3, DEQUANTIZING, dequantize, DEQUANTIZE, along_axis),
    ROW("com.microsoft.DequantizeLinear", 2, 3, DEQUANTIZING, dequantize, DEQUANTIZE, along_axis),
    ROW("Cast", 1, 1, "to:i saturate:i round_mode:s", cast, CAST, NULL),
    ROW("CastLike", 2, 2, "saturate:i round_mode:s", cast, CAST, NULL),
    {0},
};
