// A norm, and the Softmax of attention, stay in floats between two integers. The lowering then
// makes a subnet of each, as it does between a model's own quantizers.
#include "src/lower/fixed/fixer.h"

static bool is_between(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) || tlu_node_is(node, TLU_OP_LAYOUT);
}

// Lowering a node gives its output another producer, so the parts are copied first.
static TluNormalizer *remember(TluGraph *graph, TluNormalizer op) {
    for (int i = 0; i < op.part_count; i++)
        op.parts[i] = tlu_arena_copy(graph->arena, op.parts[i], 1, sizeof(TluNode));
    return tlu_arena_copy(graph->arena, &op, 1, sizeof op);
}

const TluNormalizer **tlu_fixer_find_subnets(TluGraph *graph) {
    const TluNormalizer **found = g_new0(const TluNormalizer *, graph->values->len);
    g_autofree bool *is_factor = g_new0(bool, graph->values->len);
    for (guint i = graph->takes_subnets ? graph->nodes->len : 0; i-- > 0;) {
        const TluNode *node = graph->nodes->pdata[i];
        uint32_t id = node->outputs[0]->id;
        TluNormalizer op;
        if (tlu_node_is(node, TLU_OP_ELEMENTWISE) && tlu_normalizer_of(graph, node, &op, NULL) &&
            (tlu_normalizer_is_norm(&op) || (op.kind == TLU_SOFTMAX && is_factor[id])))
            found[id] = remember(graph, op);
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k] &&
                (tlu_node_is_product(node) || (is_between(node) && is_factor[id])))
                is_factor[node->inputs[k]->id] = true;
    }
    return found;
}

static TluValue *float_like(TluFixer *self, const TluValue *value, const char *name) {
    TluValue *copy = tlu_graph_inner_value(self->graph, name);
    copy->type = value->type;
    copy->shape = value->shape;
    copy->batching = value->batching;
    return copy;
}

// Appends a copy of the node that reads the copies of its operands.
static TluValue *copy_node(TluFixer *self, const TluNode *like, GHashTable *copies) {
    TluNode *node = tlu_graph_add_node(self->graph, like->input_count, 1, 0), fresh = *node;
    *node = *like;
    node->id = fresh.id;
    node->inputs = fresh.inputs;
    node->outputs = fresh.outputs;
    for (uint32_t k = 0; k < like->input_count; k++) {
        TluValue *copy = g_hash_table_lookup(copies, like->inputs[k]);
        node->inputs[k] = copy ? copy : like->inputs[k];
    }
    TluValue *output = node->outputs[0] =
        float_like(self, like->outputs[0], like->outputs[0]->name);
    output->producer = node;
    g_hash_table_insert(copies, like->outputs[0], output);
    return output;
}

void tlu_fixer_subnet(TluFixer *self, const TluNormalizer *op) {
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    TluValue *x = float_like(self, op->x, op->x->name);
    tlu_fixer_leave(self->graph, self->node->name, tlu_fixer_held(self, op->x), x);
    g_hash_table_insert(copies, op->x, x);
    for (int i = 0; i < op->part_count; i++)
        copy_node(self, op->parts[i], copies);
    TluHeld y = tlu_fixer_enter(self, copy_node(self, self->node, copies), self->options->target);
    y.integer->holder = self->output;
    tlu_fixer_give(self, (TluFixed){y, y, y, 0});
}
