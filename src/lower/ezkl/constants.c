#include "src/lower/ezkl/constants.h"

#include "src/ops/fold.h"

TluConstantUses *tlu_ezkl_uses(TluGraph *graph, GHashTable *constants, TluValue *constant) {
    const TluTensor *tensor = tlu_fold(graph, constant, NULL);
    tensor = tensor ? tlu_tensor_unpack(graph->arena, tensor) : NULL;
    g_autoptr(GBytes) key =
        g_bytes_new_static(tensor ? tensor->data : NULL,
                           tensor ? (size_t)tensor->count * tlu_type_size(tensor->type) : 0);
    TluConstantUses *uses = g_hash_table_lookup(constants, key);
    if (!uses) {
        uses = tlu_arena_copy(graph->arena, &(TluConstantUses){.bias_scale = -1}, 1, sizeof *uses);
        g_hash_table_insert(constants, g_steal_pointer(&key), uses);
    }
    return uses;
}

GHashTable *tlu_ezkl_count_constants(TluGraph *graph) {
    GHashTable *constants = tlu_arena_own(
        graph->arena,
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        g_hash_table_unref);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        for (uint32_t k = 0; !node->outputs[0]->is_constant && k < tlu_node_data_inputs(node);
             k++) {
            TluValue *input = node->inputs[k];
            if (!input || !input->is_constant || !tlu_type_is_float(input->type))
                continue;
            TluConstantUses *uses = tlu_ezkl_uses(graph, constants, input);
            uses->uses++;
            uses->uses_as_bias += k == 2 && tlu_node_is_product(node);
        }
    }
    return constants;
}
