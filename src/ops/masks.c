#include "src/ops/masks.h"

#include "src/ops/normalizer.h"
#include "src/ops/operand.h"

// What a tensor leads to, through elementwise and layout ops.
enum { TO_LOGITS = 1, TO_HIDING = 2, TO_LENGTH = 4, TO_INDICES = 8 };

static bool is_huge(const TluValue *value) {
    return tlu_constant_number(value) <= -TLU_MASK_DEPTH;
}

// Whether input k decides where the node puts a huge negative number.
static bool hides(const TluNode *node, uint32_t k) {
    if (node->op->role == TLU_ROLE_WHERE)
        return k == 0 && (is_huge(node->inputs[1]) || is_huge(node->inputs[2]));
    return node->op->primitive == TLU_MUL && node->input_count == 2 && is_huge(node->inputs[!k]);
}

// A length is compared with positions, and a mask only with 0 or 1.
static bool compares_with_more(const TluNode *node, uint32_t k) {
    double other = node->input_count == 2 ? tlu_constant_number(node->inputs[!k]) : 0;
    return node->outputs[0]->type == TLU_BOOL && node->inputs[k]->type != TLU_BOOL && other != 0 &&
           other != 1;
}

static uint8_t leads_of(const TluNode *node, uint32_t k, uint8_t result) {
    if (node->op == &TLU_LENGTH)
        return TO_LENGTH;
    if (k >= tlu_node_data_inputs(node))
        return tlu_node_is(node, TLU_OP_LAYOUT) ? TO_INDICES : 0;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE) && compares_with_more(node, k))
        return 0;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return result & TO_LOGITS && hides(node, k) ? result | TO_HIDING : result;
    if (tlu_node_is(node, TLU_OP_LINEAR))
        return node->op->role == TLU_ROLE_SUM && result & TO_LENGTH ? TO_HIDING : 0;
    return tlu_node_is(node, TLU_OP_LAYOUT) || tlu_node_is(node, TLU_OP_CONCAT) ? result : 0;
}

static bool is_wide(const TluValue *input) {
    return input->type == TLU_INT64 || input->type == TLU_INT32;
}

// Token ids may make a mask too, by a comparison with the padding's. But they are also indices.
void tlu_find_masks(TluGraph *graph) {
    bool has_wide = false;
    for (guint i = 0; i < graph->inputs->len; i++)
        has_wide |= is_wide(graph->inputs->pdata[i]);
    if (!has_wide || !graph->takes_subnets)
        return;
    g_autofree uint8_t *leads = g_new0(uint8_t, graph->values->len);
    for (guint i = graph->nodes->len; i-- > 0;) {
        const TluNode *node = graph->nodes->pdata[i];
        TluNormalizer op;
        uint8_t result = 0;
        for (uint32_t k = 0; k < node->output_count; k++)
            result |= node->outputs[k] ? leads[node->outputs[k]->id] : 0;
        if (tlu_normalizer_of(graph, node, &op, NULL) && op.kind == TLU_SOFTMAX)
            leads[op.x->id] |= TO_LOGITS;
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                leads[node->inputs[k]->id] |= leads_of(node, k, result);
    }
    for (guint i = 0; i < graph->inputs->len; i++) {
        TluValue *input = graph->inputs->pdata[i];
        input->is_mask =
            is_wide(input) && (leads[input->id] & (TO_HIDING | TO_INDICES)) == TO_HIDING;
    }
}
