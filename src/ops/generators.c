// The ops that make a constant from attributes, shapes or a few numbers.
#include <math.h>

#include "src/ops/operand.h"

static bool infer_constant(G_GNUC_UNUSED TluGraph *graph, TluNode *node, GError **error) {
    if (node->attribute_count != 1)
        return tlu_bad_input(error, "it needs exactly one attribute");
    return tlu_value_set_constant(node->outputs[0], node->attributes[0].tensor);
}

static bool infer_constant_of_shape(TluGraph *graph, TluNode *node, GError **error) {
    const TluTensor *value = tlu_node_tensor(node, "value");
    TluShape shape;
    if (!value)
        value = tlu_tensor_new(graph->arena, TLU_FLOAT32, &TLU_SCALAR_SHAPE);
    tlu_value_describe(node->outputs[0], value->type, &TLU_UNKNOWN_SHAPE);
    if (value->count != 1 || !tlu_type_bits(value->type))
        return tlu_unsupported(error, "its value is not one number");
    if (!tlu_operand_extents(graph, node, 0, &shape, error))
        return false;
    value = tlu_tensor_view(graph->arena, value, &TLU_SCALAR_SHAPE);
    return tlu_value_set_constant(node->outputs[0], tlu_tensor_expand(graph->arena, value, &shape));
}

static int shape_end(const TluNode *node, const char *name, int absent, int rank) {
    int64_t end = tlu_node_int(node, name, absent);
    return (int)CLAMP(end < 0 ? end + rank : end, 0, rank);
}

static bool infer_shape(TluGraph *graph, TluNode *node, GError **error) {
    const TluShape *shape = &node->inputs[0]->shape;
    int rank = MAX(shape->rank, 0);
    int first = shape_end(node, "start", 0, rank), end = shape_end(node, "end", rank, rank);
    int64_t count = tlu_shape_span(shape, first, end);
    bool is_size = g_str_equal(node->op_type, "Size");
    tlu_value_describe(node->outputs[0], TLU_INT64, &TLU_UNKNOWN_SHAPE);
    if (shape->rank < 0 || count < 0)
        return tlu_unsupported(error, "the shape of '%s' is unknown", node->inputs[0]->name);
    TluShape length = tlu_shape_filled(!is_size, MAX(end - first, 0));
    TluTensor *tensor = tlu_tensor_new(graph->arena, TLU_INT64, &length);
    for (int i = 0; i < tensor->count; i++)
        ((int64_t *)tensor->data)[i] = is_size ? count : shape->dims[first + i];
    return tlu_value_set_constant(node->outputs[0], tensor);
}

static bool infer_range(TluGraph *graph, TluNode *node, GError **error) {
    enum { START, LIMIT, DELTA };
    TluType type = node->inputs[START]->type;
    double given[3];
    tlu_value_describe(node->outputs[0], type, &(TluShape){1, {TLU_UNKNOWN}});
    for (uint32_t i = START; i <= DELTA; i++) {
        const TluTensor *tensor;
        if (!tlu_operand_constant(graph, node, i, &tensor, error))
            return false;
        if (tensor->count != 1 || tensor->type != type)
            return tlu_bad_input(error, "its inputs must be three scalars of one type");
        given[i] = tlu_tensor_get(tensor, 0);
    }
    double count = ceil((given[LIMIT] - given[START]) / given[DELTA]);
    if (!(count < 0x1p53 && fabs(given[START]) < 0x1p53 && fabs(given[LIMIT]) < 0x1p53))
        return tlu_bad_input(error, "its range is infinite, or passes 2^53");
    TluShape length = tlu_shape_filled(1, (int64_t)fmax(count, 0));
    TluTensor *tensor = tlu_tensor_new(graph->arena, type, &length);
    for (int64_t i = 0; i < tensor->count; i++) {
        double value = tlu_round(given[START] + (double)i * given[DELTA], tlu_type_precision(type));
        tlu_tensor_write(tensor, i, 1, &value);
    }
    return tlu_value_set_constant(node->outputs[0], tensor);
}

#define ROW(name, inputs, attributes, function)                                                    \
    { name, TLU_OP_GENERATOR, inputs, inputs, attributes, .infer = (function) }

const TluOp TLU_GENERATOR_OPS[] = {
    ROW("Constant", 0, "value:t value_float:f value_floats:F value_int:i value_ints:I",
        infer_constant),
    ROW("ConstantOfShape", 1, "value:t", infer_constant_of_shape),
    ROW("Range", 3, "", infer_range),
    ROW("Shape", 1, "start:i end:i", infer_shape),
    ROW("Size", 1, "", infer_shape),
    {0},
};
