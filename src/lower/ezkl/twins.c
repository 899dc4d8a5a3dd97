#include "src/lower/ezkl/twins.h"

const TluValue *tlu_ezkl_passed_on(const TluNode *node) {
    if (tlu_node_is_identity(node) || tlu_node_is(node, TLU_OP_LAYOUT))
        return node->inputs[0];
    if (!node->op || node->refusal || !TLU_IS_ONE_OF(node->op->name, "Add", "Mul", "Sub"))
        return NULL;
    for (uint32_t k = 0; k < 2; k++)
        if (tlu_constant_number(node->inputs[k]) == g_str_equal(node->op->name, "Mul"))
            return node->inputs[!k];
    return NULL;
}

static uint64_t mixed(uint64_t hash, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return hash * 1000003 + bits + (bits >> 32);
}

// Tensors that tract may find to be the same have the same lineage. It merges equal nodes, cancels
// layout ops and swaps operands.
static uint64_t lineage_of(const uint64_t *lineages, const TluValue *value) {
    const TluNode *node = value->producer;
    const TluValue *passed = node ? tlu_ezkl_passed_on(node) : NULL;
    double sum = 0;
    if (value->is_constant) {
        for (int64_t i = 0; value->tensor && i < value->tensor->count; i++)
            sum += tlu_tensor_get(value->tensor, i);
        return mixed(0, sum);
    }
    if (!node || node->refusal)
        return mixed(1, value->id);
    if (passed && tlu_shape_count(&passed->shape) == tlu_shape_count(&value->shape))
        return lineages[passed->id];
    uint64_t hash = g_str_hash(node->op_type);
    for (uint32_t k = 0; k < node->input_count; k++)
        hash += node->inputs[k] ? lineages[node->inputs[k]->id] : 0;
    for (uint32_t k = 0; node->outputs[k] != value; k++)
        hash++;
    return mixed(hash, value->type);
}

static uint64_t *find_lineages(const TluGraph *graph) {
    uint64_t *lineages = g_new0(uint64_t, graph->values->len);
    for (guint i = 0; i < graph->values->len; i++)
        if (!((TluValue *)graph->values->pdata[i])->producer)
            lineages[i] = lineage_of(lineages, graph->values->pdata[i]);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k])
                lineages[node->outputs[k]->id] = lineage_of(lineages, node->outputs[k]);
    }
    return lineages;
}

// tract leaves an Identity between two outputs that are one tensor, and ezkl does not know that op.
void tlu_ezkl_doubt_twin_outputs(const TluGraph *graph) {
    g_autofree uint64_t *lineages = find_lineages(graph);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < graph->outputs->len; i++) {
        TluValue *output = graph->outputs->pdata[i];
        uint64_t *key = tlu_new(graph->arena, uint64_t, 1);
        *key = lineages[output->id];
        for (int axis = 0; axis < output->shape.rank; axis++)
            *key = mixed(*key, (double)output->shape.dims[axis]);
        const TluValue *twin = g_hash_table_lookup(seen, key);
        TluNode *node = output->producer || !twin ? output->producer : twin->producer;
        if (twin && twin != output && node)
            node->doubt = "it may make two outputs of one tensor";
        g_hash_table_insert(seen, key, output);
    }
}
