#include "src/graph/graph.h"

TluGraph *tlu_graph_new(void) {
    TluArena *arena = tlu_arena_new();
    TluGraph *graph = tlu_new(arena, TluGraph, 1);
    graph->arena = arena;
    graph->nodes = tlu_arena_pointers(arena);
    graph->values = tlu_arena_pointers(arena);
    graph->inputs = tlu_arena_pointers(arena);
    graph->outputs = tlu_arena_pointers(arena);
    graph->values_by_name = tlu_arena_names(arena);
    graph->symbols = tlu_arena_array(arena, sizeof(TluSymbol));
    graph->symbol_uses = tlu_arena_array(arena, sizeof(TluSymbolUse));
    return graph;
}

void tlu_graph_free(TluGraph *graph) {
    if (graph)
        tlu_arena_free(graph->arena);
}

TluValue *tlu_graph_find(const TluGraph *graph, const char *name) {
    return g_hash_table_lookup(graph->values_by_name, name);
}

static TluValue *add_value(TluGraph *graph, const char *name) {
    TluValue *value = tlu_new(graph->arena, TluValue, 1);
    value->name = name;
    value->id = graph->values->len;
    value->shape = TLU_UNKNOWN_SHAPE;
    g_ptr_array_add(graph->values, value);
    return value;
}

TluValue *tlu_graph_inner_value(TluGraph *graph, const char *name) {
    TluValue *value = add_value(graph, name);
    value->is_inner = value->is_used = true;
    if (!tlu_graph_find(graph, name))
        g_hash_table_insert(graph->values_by_name, (char *)name, value);
    return value;
}

TluValue *tlu_graph_constant(TluGraph *graph, const char *name, const TluTensor *tensor) {
    return tlu_value_set_constant(tlu_graph_inner_value(graph, name), tensor);
}

TluValue *tlu_value_set_constant(TluValue *value, const TluTensor *tensor) {
    value->type = tensor->type;
    value->shape = tensor->shape;
    value->is_constant = true;
    value->tensor = tensor;
    return value;
}

TluValue *tlu_graph_value(TluGraph *graph, const char *name) {
    TluValue *value = tlu_graph_find(graph, name);
    if (value)
        return value;
    value = add_value(graph, tlu_arena_text(graph->arena, name));
    // A name that is not valid UTF-8 is repaired for display, but looked up as it was written.
    const char *key =
        g_str_equal(value->name, name) ? value->name : tlu_arena_printf(graph->arena, "%s", name);
    g_hash_table_insert(graph->values_by_name, (char *)key, value);
    return value;
}

guint tlu_graph_given_inputs(const TluGraph *graph) {
    guint count = graph->inputs->len;
    while (count && ((TluValue *)graph->inputs->pdata[count - 1])->initial)
        count--;
    return count;
}

TluNode *tlu_graph_add_node(TluGraph *graph, uint32_t inputs, uint32_t outputs,
                            uint32_t attributes) {
    TluNode *node = tlu_new(graph->arena, TluNode, 1);
    *node = (TluNode){
        .id = graph->nodes->len,
        .input_count = inputs,
        .output_count = outputs,
        .attribute_count = attributes,
        .inputs = tlu_new(graph->arena, TluValue *, inputs),
        .outputs = tlu_new(graph->arena, TluValue *, outputs),
        .attributes = tlu_new(graph->arena, TluAttribute, attributes),
        .axes = TLU_ALL_AXES,
    };
    g_ptr_array_add(graph->nodes, node);
    return node;
}

TluValue *tlu_node_input(const TluNode *node, uint32_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

const TluAttribute *tlu_node_attribute(const TluNode *node, const char *name) {
    for (uint32_t i = 0; i < node->attribute_count; i++)
        if (g_str_equal(node->attributes[i].name, name))
            return &node->attributes[i];
    return NULL;
}

const TluTensor *tlu_node_tensor(const TluNode *node, const char *name) {
    const TluAttribute *attribute = tlu_node_attribute(node, name);
    return attribute ? attribute->tensor : NULL;
}

int64_t tlu_node_int(const TluNode *node, const char *name, int64_t absent) {
    const TluTensor *tensor = tlu_node_tensor(node, name);
    return tensor && tensor->count ? tlu_tensor_get_int(tensor, 0) : absent;
}

double tlu_node_float(const TluNode *node, const char *name, float absent) {
    const TluTensor *tensor = tlu_node_tensor(node, name);
    return tensor && tensor->count ? tlu_tensor_get(tensor, 0) : absent;
}

const char *tlu_node_text(const TluNode *node, const char *name, const char *absent) {
    const TluAttribute *attribute = tlu_node_attribute(node, name);
    return attribute && attribute->text ? attribute->text : absent;
}

bool tlu_node_blame(const TluNode *node, GError **error) {
    return tlu_blame(error, "node '%s' (%s): ", node->name, node->op_type);
}
