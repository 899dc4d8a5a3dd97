// A change must reach every tensor of a region: those joined by ops that keep their axes. It starts
// at a layout op beside the region, and is given up if it reaches an input or an output.
#include "src/lower/ezkl/axes.h"

typedef struct {
    uint32_t parent;
    bool is_pinned, meets_layout; // these hold for the region, at its root
} Member;

static Member *root_of(Member *members, const TluValue *value) {
    uint32_t id = value->id;
    for (; members[id].parent != id; id = members[id].parent)
        members[id].parent = members[members[id].parent].parent;
    return &members[id];
}

static void join(Member *members, const TluValue *a, const TluValue *b) {
    Member *kept = root_of(members, a), *other = root_of(members, b);
    kept->is_pinned |= other->is_pinned;
    kept->meets_layout |= other->meets_layout;
    other->parent = kept->parent;
}

bool tlu_ezkl_is_pointwise(const TluNode *node) {
    const TluShape *weights = &node->inputs[1]->shape;
    return tlu_node_int(node, "group", 1) == 1 && tlu_shape_span(weights, 2, weights->rank) == 1;
}

static bool keeps_axes(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) ||
           (node->op && !node->refusal &&
            TLU_IS_ONE_OF(node->op->name, "AveragePool", "Concat", "Conv", "ConvTranspose",
                          "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Pad"));
}

// No change passes a Gather, unless tract has made it a slice.
static bool pins(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_LAYOUT) && g_str_equal(node->op->name, "Gather") &&
           !node->origin && tlu_shape_count(&node->inputs[1]->shape) > 1;
}

static void visit(Member *members, const TluNode *node) {
    const TluValue *output = node->outputs[0];
    if (keeps_axes(node) && node->op->role == TLU_ROLE_CONV && tlu_ezkl_is_pointwise(node))
        return; // a product takes in any change, and starts none
    for (uint32_t k = 0; k < node->input_count; k++) {
        const TluValue *input = node->inputs[k];
        if (!input || input->is_constant)
            continue;
        if (pins(node))
            root_of(members, input)->is_pinned = root_of(members, output)->is_pinned = true;
        else if (keeps_axes(node) && input->shape.rank == output->shape.rank)
            join(members, input, output);
        else
            root_of(members, input)->meets_layout = root_of(members, output)->meets_layout = true;
    }
    for (uint32_t k = 1; k < node->output_count; k++)
        if (node->outputs[k])
            root_of(members, node->outputs[k])->meets_layout = true;
}

bool *tlu_ezkl_find_loose_axes(const TluGraph *graph) {
    g_autofree Member *members = g_new(Member, graph->values->len);
    bool *is_loose = g_new(bool, graph->values->len);
    for (guint i = 0; i < graph->values->len; i++)
        members[i] = (Member){.parent = i};
    for (guint i = 0; i < graph->inputs->len; i++)
        members[((TluValue *)graph->inputs->pdata[i])->id].is_pinned = true;
    for (guint i = 0; i < graph->outputs->len; i++)
        members[((TluValue *)graph->outputs->pdata[i])->id].is_pinned = true;
    for (guint i = 0; i < graph->nodes->len; i++)
        visit(members, graph->nodes->pdata[i]);
    for (guint i = 0; i < graph->values->len; i++) {
        const Member *root = root_of(members, graph->values->pdata[i]);
        is_loose[i] = root->meets_layout && !root->is_pinned;
    }
    return is_loose;
}
