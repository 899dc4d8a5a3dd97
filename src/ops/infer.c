#include "src/ops/infer.h"

#include "src/ops/fold.h"
#include "src/ops/operand.h"

static bool check_type(const TluValue *value, GError **error) {
    return !value || tlu_type_bits(value->type) ||
           tlu_unsupported(error, "'%s' is of %s%s, which has no arithmetic here", value->name,
                           value->type == TLU_TYPE_UNKNOWN ? "" : "type ",
                           tlu_type_name(value->type));
}

// A quantizer fixes its output's type whatever an unknown op gave it.
static bool check_types(const TluNode *node, GError **error) {
    if (node->op->kind >= TLU_OP_GENERATOR)
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && node->inputs[i]->type != TLU_TYPE_UNKNOWN &&
            !check_type(node->inputs[i], error))
            return false;
    return node->outputs[0]->type == TLU_TYPE_UNKNOWN || check_type(node->outputs[0], error);
}

static bool check_outputs(const TluNode *node, GError **error) {
    for (uint32_t i = 1; node->op->kind != TLU_OP_OPAQUE && i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_used && !node->outputs[i]->layout)
            return tlu_unsupported(error, "its output '%s' is used", node->outputs[i]->name);
    return true;
}

// Lowering will want the elements of an elementwise node's constant operands.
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

static bool has_constant_inputs(const TluNode *node) {
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    return true;
}

static bool infer_node(TluGraph *graph, TluNode *node, GError **error) {
    node->op = tlu_op_find(node->domain, node->op_type);
    if (!node->op)
        return tlu_unsupported(error, "tluforge does not know the op %s%s%s", node->domain,
                               *node->domain ? "." : "", node->op_type);
    if (!tlu_op_check(node, error) || !node->op->infer(graph, node, error) ||
        !tlu_arena_check(graph->arena, error) || !check_types(node, error) ||
        !check_outputs(node, error))
        return false;
    bool is_constant = has_constant_inputs(node) && tlu_can_fold(node) &&
                       tlu_type_bits(node->outputs[0]->type) &&
                       tlu_shape_count(&node->outputs[0]->shape) >= 0;
    if (node->op->kind == TLU_OP_ELEMENTWISE && !fold_operands(graph, node, is_constant, error))
        return false;
    for (uint32_t i = 0; is_constant && i < node->output_count; i++)
        if (node->outputs[i] && (i == 0 || node->outputs[i]->layout))
            node->outputs[i]->is_constant = true;
    return true;
}

bool tlu_infer(TluGraph *graph, GError **error) {
    if (!tlu_graph_sort(graph, error))
        return false;
    for (guint i = 0; i < graph->nodes->len; i++) {
        TluNode *node = graph->nodes->pdata[i];
        g_autoptr(GError) failure = NULL;
        if (infer_node(graph, node, &failure))
            continue;
        if (failure->code != TLU_UNSUPPORTED) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return tlu_node_blame(node, error);
        }
        node->refusal = tlu_arena_text(graph->arena, failure->message);
    }
    return true;
}
