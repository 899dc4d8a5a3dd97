#include "src/lower/rescale.h"
#include "src/ops/stage.h"

enum { MAX_NODES = 64 };

static bool is_part_of_quant(const TluNode *node) {
    return node->origin && (g_str_equal(node->origin->op_type, "Quant") ||
                            g_str_equal(node->origin->op_type, "IntQuant"));
}

static bool is_whole(const TluValue *constant, double most) {
    for (int64_t i = 0; constant && i < constant->tensor->count; i++) {
        double value = tlu_tensor_get(constant->tensor, i);
        if (value != rint(value) || fabs(value) > most)
            return false;
    }
    return true;
}

static bool has_one_variable(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) && tlu_node_is_constant_from(node, 1);
}

static bool is_final_step(const TluNode *node) {
    if (!has_one_variable(node) || node->op->role != TLU_ROLE_QUANTIZE)
        return false;
    return node->op != &TLU_TO_INTEGER ||
           (is_part_of_quant(node) && tlu_node_int(node, "mode", 0) != TLU_SIGN);
}

static bool is_earlier_step(const TluNode *node) {
    if (!has_one_variable(node))
        return false;
    if (node->op->role == TLU_ROLE_DEQUANTIZE)
        return is_whole(tlu_node_input(node, 2), 0);
    if (is_part_of_quant(node))
        return node->op->primitive == TLU_DIV ||
               (node->op->primitive == TLU_ADD && is_whole(node->inputs[1], INT32_MAX));
    return tlu_node_is_identity(node) || g_str_equal(node->op->name, "Relu") ||
           g_str_equal(node->op->name, "Clip");
}

static bool is_bare_accumulator(const TluSource *source) {
    return source && source->is_accumulator && tlu_field_is(source->offset, 0);
}

static bool is_wanted(const TluPartition *partition) {
    return partition->plan->settings.scheme != TLU_BY_TABLE;
}

bool tlu_rescale_ends_at(const TluPartition *partition, const TluNode *node) {
    return is_wanted(partition) && partition->facts[node->inputs[0]->id].is_rescalable &&
           is_final_step(node);
}

void tlu_rescale_follow(TluPartition *partition, const TluNode *node) {
    if (!is_wanted(partition) || partition->plan->settings.fixed.is_on)
        return;
    bool passes_on = tlu_node_is(node, TLU_OP_LAYOUT) || tlu_node_is(node, TLU_OP_CONCAT) ||
                     is_earlier_step(node);
    bool inherits = false;
    for (uint32_t k = 0; passes_on && k < tlu_node_data_inputs(node); k++)
        inherits |= node->inputs[k] && partition->facts[node->inputs[k]->id].is_rescalable;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            partition->facts[node->outputs[i]->id].is_rescalable =
                inherits || is_bare_accumulator(partition->emitter.sources[node->outputs[i]->id]);
}

static bool only_rescales(const TluPartition *partition, const TluChain *chain,
                          const TluBranch *branch) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    tlu_chain_nodes(&branch->chain, nodes, MAX_NODES);
    tlu_chain_nodes(chain, nodes, MAX_NODES);
    const TluNode *last = nodes->len ? nodes->pdata[nodes->len - 1] : NULL;
    if (!last || partition->plan->settings.fixed.is_on)
        return last && last->op == &TLU_RESCALE;
    for (guint i = 0; i + 1 < nodes->len; i++)
        if (!is_earlier_step(nodes->pdata[i]))
            return false;
    return nodes->len < MAX_NODES && is_final_step(last) && is_bare_accumulator(branch->source);
}

// TFLite's kernels for pools and sums are no rebase of the sum, so those sites keep their function.
// In fixed point there is no such kernel to follow, and a division is taken as one by MUL.
static TluScheme scheme_for(const TluSettings *settings, const TluSource *source) {
    if (settings->scheme != TLU_BY_TFLITE || source->kind == TLU_DENSE_SUM)
        return settings->scheme;
    return source->kind == TLU_PRODUCT_SUM || settings->fixed.is_on ? TLU_BY_DOUBLE : TLU_BY_TABLE;
}

bool tlu_rescale_site(const TluPartition *partition, TluSite *site, const TluStage *stage,
                      const TluChain *chain, const TluBranch *branches, GError **error) {
    TluPlan *plan = partition->plan;
    if (!is_wanted(partition) || site->program.inputs != 1 ||
        !(stage ? stage->is_rescale : only_rescales(partition, chain, branches)))
        return true;
    TluScheme scheme = stage && plan->settings.scheme == TLU_BY_TFLITE
                           ? stage->scheme
                           : scheme_for(&plan->settings, branches->source);
    if (scheme == TLU_BY_TABLE)
        return true;
    TluRebase *rebases = tlu_arena_try_alloc(plan->arena, site->cell_count, sizeof(TluRebase));
    if (!tlu_arena_check(plan->arena, error))
        return false;
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (!tlu_rebase_derive(tlu_site_scaling(site), tlu_site_params(site, i), scheme,
                               &rebases[i]))
            return true;
    site->kind = TLU_REBASE_SITE;
    site->rebases = rebases;
    return true;
}
