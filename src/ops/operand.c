#include "src/ops/operand.h"

#include <inttypes.h>
#include <math.h>

#include "src/ops/fold.h"

bool tlu_operand_constant(TluGraph *graph, const TluNode *node, uint32_t input,
                          const TluTensor **tensor, GError **error) {
    TluValue *value = tlu_node_input(node, input);
    *tensor = NULL;
    if (value && !value->is_constant)
        return tlu_unsupported(error, "its input '%s' is known only at run time", value->name);
    return !value || (*tensor = tlu_fold(graph, value, error));
}

bool tlu_operand_list(TluGraph *graph, const TluNode *node, const char *attribute, uint32_t input,
                      TluList *list, GError **error) {
    const TluTensor *tensor = attribute ? tlu_node_tensor(node, attribute) : NULL;
    if (!tensor && !tlu_operand_constant(graph, node, input, &tensor, error))
        return false;
    if (tensor && tensor->count > (int64_t)G_N_ELEMENTS(list->at))
        return tlu_rank_check(tensor->count, error);
    *list = (TluList){.count = tensor ? (int)tensor->count : -1};
    for (int i = 0; i < list->count; i++)
        list->at[i] = tlu_tensor_get_int(tensor, i);
    return true;
}

bool tlu_operand_axes(TluGraph *graph, const TluNode *node, const char *attribute, uint32_t input,
                      int rank, TluAxisList *axes, GError **error) {
    TluList list;
    if (!tlu_operand_list(graph, node, attribute, input, &list, error))
        return false;
    *axes = (TluAxisList){.count = list.count};
    for (int axis = 0; axis < rank; axis++)
        axes->at[axis] = axis;
    for (int i = 0, axis; i < list.count; i++) {
        if (!tlu_axis(list.at[i], rank, &axis, error))
            return false;
        if (axes->given & TLU_AXIS(axis))
            return tlu_bad_input(error, "axis %d is given twice", axis);
        axes->given |= TLU_AXIS(axis);
        axes->at[i] = axis;
    }
    return true;
}

bool tlu_operand_extents(TluGraph *graph, const TluNode *node, uint32_t input, TluShape *shape,
                         GError **error) {
    TluList list;
    if (!tlu_operand_list(graph, node, NULL, input, &list, error) ||
        !tlu_rank_check(list.count, error))
        return false;
    *shape = (TluShape){.rank = list.count};
    for (int axis = 0; axis < list.count; axis++)
        shape->dims[axis] = list.at[axis];
    return tlu_shape_count(shape) >= 0 ||
           tlu_bad_input(error, "its shape has a negative or enormous dimension");
}

const TluShape *tlu_operand_shape(const TluNode *node, uint32_t input) {
    static const TluShape UNKNOWN = {.rank = TLU_UNKNOWN};
    return tlu_node_input(node, input) ? &node->inputs[input]->shape : &UNKNOWN;
}

double tlu_constant_number(const TluValue *value) {
    if (!value || !value->tensor || value->tensor->count == 0)
        return NAN;
    double number = tlu_tensor_get(value->tensor, 0);
    for (int64_t i = 1; i < value->tensor->count; i++)
        if (tlu_tensor_get(value->tensor, i) != number)
            return NAN;
    return number;
}

bool tlu_operands_are_fixed(const TluNode *node) {
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    return true;
}

bool tlu_check_scale(const TluTensor *scale, const char *name, GError **error) {
    for (int64_t i = 0; i < scale->count; i++) {
        double value = tlu_tensor_get(scale, i);
        if (value == 0 || !isfinite(value))
            return tlu_bad_input(error,
                                 "element %" PRId64 " of its scale '%s' is %g; a scale must "
                                 "be finite and not zero, so calibrate the model again",
                                 i, name, value);
    }
    return true;
}

bool tlu_axis(int64_t given, int rank, int *axis, GError **error) {
    if (given < -rank || given >= rank)
        return tlu_bad_input(error, "axis %" PRId64 " is outside a tensor of rank %d", given, rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return true;
}

bool tlu_rank_check(int64_t rank, GError **error) {
    return rank <= TLU_MAX_RANK ||
           tlu_unsupported(error, "it has %" PRId64 " axes, and the limit is %d", rank,
                           TLU_MAX_RANK);
}

bool tlu_operand_choice(const TluNode *node, const char *attribute, const char *choices,
                        int *choice, GError **error) {
    g_auto(GStrv) names = g_strsplit(choices, " ", -1);
    const char *given = tlu_node_text(node, attribute, names[0]);
    for (*choice = 0; names[*choice]; ++*choice)
        if (g_str_equal(given, names[*choice]))
            return true;
    return tlu_unsupported(error, "%s with %s '%s' has no table", node->op_type, attribute, given);
}

void tlu_value_describe(TluValue *value, TluType type, const TluShape *shape) {
    if (type != TLU_TYPE_UNKNOWN)
        value->type = type;
    if (shape->rank < 0)
        return;
    TluShape known = value->shape;
    value->shape = *shape;
    for (int axis = 0; known.rank == shape->rank && axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            value->shape.dims[axis] = known.dims[axis];
}

bool tlu_infer_broadcast(TluNode *node, TluType type, GError **error) {
    TluShape shape = node->inputs[0]->shape;
    for (uint32_t i = 1; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !tlu_shape_broadcast(&shape, &node->inputs[i]->shape))
            return tlu_bad_input(error, "the shapes %s and %s do not broadcast",
                                 tlu_shape_text(&shape).text,
                                 tlu_shape_text(&node->inputs[i]->shape).text);
    tlu_value_describe(node->outputs[0], type, &shape);
    return true;
}
