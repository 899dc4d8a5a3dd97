// A topological sort by depth-first search, with an explicit stack since graphs can be very deep.
#include "src/graph/graph.h"

typedef enum { DEAD, LIVE, OPEN, PLACED } State;

typedef struct {
    TluNode *node;
    uint32_t next_input;
} Frame;

static bool mark_live(TluValue *value, const bool *is_input, uint8_t *states, GPtrArray *pending,
                      GError **error) {
    value->is_used = true;
    if (!value->producer)
        return value->is_constant || is_input[value->id] ||
               tlu_bad_input(error, "no node, input or initializer defines the tensor '%s'",
                             value->name);
    if (states[value->producer->id] == DEAD) {
        states[value->producer->id] = LIVE;
        g_ptr_array_add(pending, value->producer);
    }
    return true;
}

static bool find_live_nodes(const TluGraph *graph, uint8_t *states, GError **error) {
    g_autofree bool *is_input = g_new0(bool, graph->values->len + 1);
    for (guint i = 0; i < graph->inputs->len; i++)
        is_input[((TluValue *)graph->inputs->pdata[i])->id] = true;

    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (guint i = 0; i < graph->outputs->len; i++)
        if (!mark_live(graph->outputs->pdata[i], is_input, states, pending, error))
            return false;
    while (pending->len) {
        const TluNode *node = g_ptr_array_steal_index(pending, pending->len - 1);
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && !mark_live(node->inputs[i], is_input, states, pending, error))
                return tlu_node_blame(node, error);
    }
    return true;
}

// Appends `root` to `sorted`, after whichever of its ancestors are not there yet.
static bool place(TluNode *root, uint8_t *states, GArray *stack, GPtrArray *sorted,
                  GError **error) {
    g_array_append_vals(stack, &(Frame){root, 0}, 1);
    while (stack->len) {
        Frame *top = &g_array_index(stack, Frame, stack->len - 1);
        states[top->node->id] = OPEN;
        if (top->next_input == top->node->input_count) {
            states[top->node->id] = PLACED;
            g_ptr_array_add(sorted, top->node);
            g_array_set_size(stack, stack->len - 1);
            continue;
        }
        const TluValue *input = top->node->inputs[top->next_input++];
        TluNode *producer = input ? input->producer : NULL;
        if (producer && states[producer->id] == OPEN)
            return tlu_bad_input(error, "the graph has a cycle through node '%s' and tensor '%s'",
                                 top->node->name, input->name);
        if (producer && states[producer->id] == LIVE)
            g_array_append_vals(stack, &(Frame){producer, 0}, 1);
    }
    return true;
}

bool tlu_graph_sort(TluGraph *graph, GError **error) {
    g_autofree uint8_t *states = g_new0(uint8_t, graph->nodes->len + 1);
    if (!find_live_nodes(graph, states, error))
        return false;

    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(Frame));
    GPtrArray *sorted = tlu_arena_pointers(graph->arena);
    for (guint i = 0; i < graph->nodes->len; i++)
        if (states[i] == LIVE && !place(graph->nodes->pdata[i], states, stack, sorted, error))
            return false;

    graph->nodes = sorted;
    for (guint i = 0; i < sorted->len; i++)
        ((TluNode *)sorted->pdata[i])->id = i;
    return true;
}
