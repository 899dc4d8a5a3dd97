#include "src/net/net.h"

static GPtrArray *new_list(TluArena *arena) {
    return tlu_arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

TluNet *tlu_net_new(TluArena *arena) {
    TluNet net = {arena,
                  new_list(arena),
                  new_list(arena),
                  new_list(arena),
                  .symbols = tlu_arena_array(arena, sizeof(TluNetSymbol)),
                  .hazards = tlu_arena_array(arena, sizeof(TluHazard))};
    return tlu_arena_copy(arena, &net, 1, sizeof net);
}

TluNetNode *tlu_net_add(TluNet *net, TluNetNode node) {
    node.id = net->nodes->len;
    node.name = node.name ? node.name : "";
    node.layer = node.layer ? node.layer : "";
    node.op_type = node.op_type ? node.op_type : "";
    node.operands =
        tlu_arena_copy(net->arena, node.operands, node.operand_count, sizeof(TluNetNode *));
    node.attributes =
        tlu_arena_copy(net->arena, node.attributes, node.attribute_count, sizeof(int64_t));
    g_ptr_array_add(net->nodes, tlu_arena_copy(net->arena, &node, 1, sizeof node));
    return tlu_net_node(net, node.id);
}

TluNetNode *tlu_net_watch(TluNet *net, TluProgram program, TluNetNode *const *operands) {
    const TluNetNode *first = operands[0];
    TluNetNode node = {TLU_NET_COMPUTE,
                       .type = TLU_FLOAT64,
                       .operand_count = program.inputs,
                       .name = first->name,
                       first->layer,
                       first->op_type,
                       TLU_SCALAR_SHAPE,
                       .operands = (TluNetNode **)operands};
    for (uint32_t k = 0; k < program.inputs; k++)
        tlu_shape_broadcast(&node.shape, &operands[k]->shape);
    program.code = tlu_arena_copy(net->arena, program.code, program.length, sizeof *program.code);
    node.program = tlu_arena_copy(net->arena, &program, 1, sizeof program);
    return tlu_net_add(net, node);
}

// Appends all that `root` needs, depth first, and then `root`. `visited` has for each node one
// more than the number of operands that have been visited, or 0.
static void append_after_operands(TluNetNode *root, uint32_t *visited, GPtrArray *stack,
                                  GPtrArray *sorted) {
    if (!visited[root->id]++)
        g_ptr_array_add(stack, root);
    while (stack->len) {
        TluNetNode *node = stack->pdata[stack->len - 1];
        if (visited[node->id] > node->operand_count) {
            g_ptr_array_add(sorted, g_ptr_array_steal_index(stack, stack->len - 1));
            continue;
        }
        TluNetNode *operand = node->operands[visited[node->id]++ - 1];
        if (operand && !visited[operand->id]) {
            visited[operand->id] = 1;
            g_ptr_array_add(stack, operand);
        }
    }
}

void tlu_net_sort(TluNet *net) {
    g_autofree uint32_t *visited = g_new0(uint32_t, net->nodes->len + 1);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    GPtrArray *sorted = new_list(net->arena);
    for (guint i = 0; i < net->inputs->len; i++)
        append_after_operands(net->inputs->pdata[i], visited, stack, sorted);
    for (guint i = 0; i < net->nodes->len; i++) {
        TluNetNode *node = tlu_net_node(net, i);
        if (node->op == TLU_NET_SITE || node->op == TLU_NET_ASSUME || node->is_tensor)
            append_after_operands(node, visited, stack, sorted);
    }
    for (guint i = 0; i < net->outputs->len; i++)
        append_after_operands(net->outputs->pdata[i], visited, stack, sorted);
    for (guint i = 0; i < net->hazards->len; i++)
        append_after_operands(g_array_index(net->hazards, TluHazard, i).x, visited, stack, sorted);
    net->nodes = sorted;
    for (guint i = 0; i < sorted->len; i++)
        tlu_net_node(net, i)->id = i;
}

bool *tlu_net_needed(const TluNet *net, TluNetNode *const *roots, size_t count) {
    bool *is_needed = g_new0(bool, net->nodes->len + 1);
    for (size_t i = 0; i < count; i++)
        is_needed[roots[i]->id] = true;
    for (guint i = net->nodes->len; i-- > 0;) {
        const TluNetNode *node = tlu_net_node(net, i);
        for (uint32_t k = 0; is_needed[i] && k < node->operand_count; k++)
            if (node->operands[k])
                is_needed[node->operands[k]->id] = true;
    }
    return is_needed;
}

bool tlu_net_blame(const TluNetNode *node, GError **error) {
    if (*node->layer)
        g_prefix_error(error, "node '%s' (%s): ", node->layer, node->op_type);
    else
        g_prefix_error(error, "tensor '%s': ", node->name);
    return false;
}
