#include "src/lower/layers.h"

#include "src/lower/opaque.h"

static bool fits_tail(const TluNode *node) {
    return tlu_node_is_head(node) || tlu_node_is(node, TLU_OP_EXACT) ||
           tlu_node_is(node, TLU_OP_LAYOUT) || tlu_node_is(node, TLU_OP_CONCAT) ||
           (tlu_node_is(node, TLU_OP_ELEMENTWISE) && !tlu_node_is_quantizer(node));
}

const bool *tlu_find_tail(TluArena *arena, const TluGraph *graph) {
    bool *is_tail = tlu_new(arena, bool, graph->nodes->len);
    for (guint i = 0; i < graph->nodes->len; i++)
        is_tail[i] = fits_tail(graph->nodes->pdata[i]);
    for (guint i = graph->nodes->len; i-- > 0;) {
        const TluNode *node = graph->nodes->pdata[i];
        if (is_tail[i] || node->outputs[0]->is_constant)
            continue;
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k] && node->inputs[k]->producer)
                is_tail[node->inputs[k]->producer->id] = false;
    }
    return is_tail;
}

// This goes backward, so as to know which products belong to the layer of a later site. Nodes are
// counted by name, since the parts of an expanded node share its name.
TluCoverage tlu_count_layers(const TluPartition *partition) {
    const TluGraph *graph = partition->emitter.graph;
    g_autoptr(GHashTable) layers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) skipped = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree bool *feeds_site = g_new0(bool, graph->nodes->len + 1);
    for (guint i = graph->nodes->len; i-- > 0;) {
        const TluNode *node = graph->nodes->pdata[i];
        const TluFacts *facts = &partition->facts[node->outputs[0]->id];
        bool is_product = tlu_node_is_product(node) && !node->outputs[0]->is_constant;
        if (facts->is_skipped)
            g_hash_table_add(skipped, (char *)node->name);
        if (facts->is_skipped || facts->ends_site || (is_product && !feeds_site[i]))
            g_hash_table_add(layers, (char *)node->name);
        if (!facts->ends_site && (!feeds_site[i] || is_product || facts->is_skipped))
            continue;
        for (uint32_t k = 0; k < tlu_node_data_inputs(node); k++)
            if (node->inputs[k] && node->inputs[k]->producer)
                feeds_site[node->inputs[k]->producer->id] = true;
    }
    guint total = g_hash_table_size(layers);
    return (TluCoverage){total - g_hash_table_size(skipped), total};
}
