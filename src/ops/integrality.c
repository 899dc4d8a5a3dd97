#include "src/ops/integrality.h"

#include <math.h>

#include "src/ops/fold.h"

bool tlu_integer_range(TluGraph *graph, TluValue *constant, double *range) {
    const TluTensor *tensor = constant->is_constant ? tlu_fold(graph, constant, NULL) : NULL;
    range[0] = range[1] = 0;
    for (int64_t i = 0; tensor && i < tensor->count; i++) {
        double value = tlu_tensor_get(tensor, i);
        if (value != rint(value) || fabs(value) > TLU_MAX_INTEGER)
            return false;
        range[0] = i ? fmin(range[0], value) : value;
        range[1] = i ? fmax(range[1], value) : value;
    }
    return tensor != NULL;
}

// The weakest integrality among the node's operands.
static TluIntegrality operand_integrality(TluGraph *graph, const TluNode *node) {
    TluIntegrality least = TLU_INTEGER_SOURCE;
    double range[2];
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            least = MIN(least, node->inputs[i]->integrality);
    for (uint32_t i = 0; least >= TLU_INTEGER_VALUED && i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && node->inputs[i]->is_constant)
            least = tlu_integer_range(graph, node->inputs[i], range) ? TLU_INTEGER_VALUED
                                                                     : TLU_NOT_INTEGER_VALUED;
    return least;
}

static TluIntegrality integrality_of(TluGraph *graph, const TluNode *node) {
    TluRole role = node->op ? node->op->role : TLU_ROLE_NONE;
    if (TLU_NODE_IS_ONE_OF(node, "Floor", "Ceil", "Round"))
        return TLU_INTEGER_VALUED;
    // A skipped Add of integers is assumed to give integers, so that later sites are still found.
    if (node->refusal || !node->op)
        return role == TLU_ROLE_ADD && operand_integrality(graph, node) >= TLU_INTEGER_VALUED
                   ? TLU_INTEGER_SOURCE
                   : TLU_NOT_INTEGER_VALUED;
    if (node->op == &TLU_FROM_INTEGER)
        return node->inputs[1]->tensor->count == 1 &&
                       tlu_tensor_get(node->inputs[1]->tensor, 0) == 1
                   ? TLU_INTEGER_SOURCE
                   : TLU_SCALED_SOURCE;
    if (role == TLU_ROLE_CAST && tlu_type_is_integer(node->inputs[0]->type))
        return TLU_INTEGER_SOURCE;
    if (node->op->kind == TLU_OP_LAYOUT || tlu_node_is_identity(node) || role == TLU_ROLE_MAX) {
        const TluLayout *layout = node->outputs[0]->layout;
        return layout && layout->fill != rint(layout->fill) ? TLU_NOT_INTEGER_VALUED
                                                            : node->inputs[0]->integrality;
    }
    bool keeps_source =
        role == TLU_ROLE_ADD || role == TLU_ROLE_SUB || node->op->kind == TLU_OP_CONCAT;
    if (keeps_source || TLU_NODE_IS_ONE_OF(node, "Mul", "Neg", "Abs", "Relu", "Min", "Max")) {
        TluIntegrality least = operand_integrality(graph, node);
        return least < TLU_INTEGER_VALUED ? TLU_NOT_INTEGER_VALUED
               : keeps_source             ? least
                                          : TLU_INTEGER_VALUED;
    }
    if (node->op->kind != TLU_OP_LINEAR || role == TLU_ROLE_MEAN ||
        tlu_node_float(node, "alpha", 1) != 1 || tlu_node_float(node, "beta", 1) != 1)
        return TLU_NOT_INTEGER_VALUED;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && node->inputs[i]->integrality != TLU_INTEGER_SOURCE)
            return TLU_NOT_INTEGER_VALUED;
    return TLU_INTEGER_SOURCE;
}

void tlu_reset_input_integrality(TluGraph *graph) {
    bool dequantizes = false;
    for (guint i = 0; i < graph->nodes->len; i++)
        dequantizes |=
            g_str_equal(((TluNode *)graph->nodes->pdata[i])->op_type, "DequantizeLinear");
    for (guint i = 0; dequantizes && i < graph->inputs->len; i++) {
        TluValue *input = graph->inputs->pdata[i];
        input->integrality = input->is_one_hot ? input->integrality : TLU_NOT_INTEGER_VALUED;
    }
}

void tlu_track_integers(TluGraph *graph, const TluNode *node) {
    if (graph->find_composite || (node->outputs[0]->is_constant && node->op != &TLU_FROM_INTEGER))
        return;
    TluIntegrality integrality = integrality_of(graph, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !tlu_type_is_integer(node->outputs[i]->type))
            node->outputs[i]->integrality = integrality;
}
