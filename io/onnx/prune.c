#include "io/onnx/prune.h"

#include "io/onnx/model.h"

bool tlu_onnx_node_is(const Onnx__NodeProto *node, const char *op_type) {
    return tlu_onnx_is_standard(node->domain) && g_strcmp0(node->op_type, op_type) == 0;
}

// Sorting drops the nodes that no output depends on, so each node that must stay becomes an output.
static void protect_nodes(TluGraph *skeleton, TluPruning pruning) {
    for (guint i = 0; i < skeleton->nodes->len && pruning != TLU_PRUNE_ALL; i++) {
        TluNode *node = skeleton->nodes->pdata[i];
        node->outputs[0]->producer = node;
        if (pruning == TLU_PRUNE_NOTHING || !tlu_onnx_node_is(node->message, "Constant"))
            g_ptr_array_add(skeleton->outputs, node->outputs[0]);
    }
}

static bool stays(const TluGraph *skeleton, const char *name, TluPruning pruning) {
    const TluValue *value = tlu_graph_find(skeleton, name);
    if (value && value->producer)
        return value->producer->id < skeleton->nodes->len &&
               skeleton->nodes->pdata[value->producer->id] == value->producer;
    return value && (value->is_used || !value->is_constant || pruning == TLU_PRUNE_NOTHING);
}

// Keeps the elements of a repeated field whose `name` stays.
#define FILTER(graph, field, name)                                                                 \
    do {                                                                                           \
        size_t kept = 0;                                                                           \
        for (size_t i = 0; i < (graph)->n_##field; i++)                                            \
            if ((graph)->field[i]->name && stays(skeleton, (graph)->field[i]->name, pruning))      \
                (graph)->field[kept++] = (graph)->field[i];                                        \
        (graph)->n_##field = kept;                                                                 \
    } while (false)

bool tlu_onnx_prune(TluArena *arena, Onnx__GraphProto *graph, TluPruning pruning, GError **error) {
    g_autoptr(TluGraph) skeleton = tlu_onnx_skeleton(graph, error);
    if (!skeleton)
        return false;
    protect_nodes(skeleton, pruning);
    if (!tlu_graph_sort(skeleton, error))
        return false;
    graph->n_node = skeleton->nodes->len;
    graph->node = tlu_new(arena, Onnx__NodeProto *, graph->n_node);
    for (size_t i = 0; i < graph->n_node; i++)
        graph->node[i] = (Onnx__NodeProto *)((TluNode *)skeleton->nodes->pdata[i])->message;
    FILTER(graph, initializer, name);
    FILTER(graph, input, name);
    FILTER(graph, value_info, name);
    FILTER(graph, quantization_annotation, tensor_name);
    return true;
}
