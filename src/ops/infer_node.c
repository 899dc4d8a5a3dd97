#include "src/ops/infer_node.h"

#include "src/ops/fold.h"

static bool check_type(const TluValue *value, GError **error) {
    return !value || value->type == TLU_TYPE_UNKNOWN || tlu_type_bits(value->type) ||
           tlu_unsupported(error, "'%s' is of type %s, which has no arithmetic here", value->name,
                           tlu_type_name(value->type));
}

// An unknown type is let through, since a later quantizer gives its output a known type again.
static bool check_types(const TluNode *node, GError **error) {
    if (node->op->kind >= TLU_OP_GENERATOR)
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (!check_type(node->inputs[i], error))
            return false;
    return check_type(node->outputs[0], error);
}

static bool check_outputs(const TluNode *node, GError **error) {
    for (uint32_t i = 1; node->op->kind != TLU_OP_OPAQUE && i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_used && !node->outputs[i]->layout)
            return tlu_unsupported(error, "its output '%s' is used", node->outputs[i]->name);
    return true;
}

// Folds the constant operands of an elementwise node, since lowering needs their elements.
static bool fold_operands(TluGraph *graph, const TluNode *node, bool is_constant, GError **error) {
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++) {
        TluValue *input = node->inputs[i];
        if (input && i > 0 && node->op->align && !input->is_constant)
            return tlu_unsupported(error, "its input '%s' is known only at run time", input->name);
        if (input && input->is_constant && !is_constant && !tlu_fold(graph, input, error))
            return false;
    }
    return true;
}

bool tlu_infer_node(TluGraph *graph, TluNode *node, GError **error) {
    if (!tlu_op_check(node, error) || !node->op->infer(graph, node, error) ||
        !tlu_arena_check(graph->arena, error) || !check_types(node, error) ||
        !check_outputs(node, error))
        return false;
    bool is_constant = tlu_node_is_constant_from(node, 0) && tlu_can_fold(node) &&
                       tlu_type_bits(node->outputs[0]->type) &&
                       tlu_shape_count(&node->outputs[0]->shape) >= 0;
    if (node->op->kind == TLU_OP_ELEMENTWISE && !fold_operands(graph, node, is_constant, error))
        return false;
    for (uint32_t i = 0; is_constant && i < node->output_count; i++)
        if (node->outputs[i] && (i == 0 || node->outputs[i]->layout))
            node->outputs[i]->is_constant = true;
    return true;
}
