#include "src/lower/subnet/tolerance.h"

#include <math.h>

#include "src/graph/field.h"
#include "src/ops/op.h"
#include "src/ops/resize.h"

#define SHARE_OF_A_STEP (1.0 / 16)

static double magnitude(const TluValue *constant, TluCombine choose) {
    double found = NAN;
    for (int64_t i = 0; constant->tensor && i < constant->tensor->count; i++)
        found = choose(found, fabs(tlu_tensor_get(constant->tensor, i)));
    return found > 0 ? found : 1;
}

static double of_elementwise(const TluNode *node, double result) {
    if (tlu_node_is_quantizer(node))
        return SHARE_OF_A_STEP * (node->op->align ? magnitude(node->inputs[1], fmin) : 1);
    if (!tlu_type_is_float(node->outputs[0]->type))
        return 0;
    if (g_str_equal(node->op->name, "Mul"))
        return result / magnitude(node->inputs[!node->inputs[0]->is_constant], fmax);
    return g_str_equal(node->op->name, "Div") ? result * magnitude(node->inputs[1], fmin) : result;
}

// The tolerance of the node's operands, given that of its result.
static double of_operands(const TluNode *node, double result) {
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return of_elementwise(node, result);
    if (tlu_node_is(node, TLU_OP_LINEAR) && node->op->role == TLU_ROLE_SUM)
        return result * fabs((double)tlu_shape_count(&node->outputs[0]->shape) /
                             (double)tlu_shape_count(&node->inputs[0]->shape));
    bool passes_on = tlu_node_is(node, TLU_OP_LAYOUT) || tlu_node_is(node, TLU_OP_CONCAT) ||
                     tlu_node_interpolates(node) ||
                     (tlu_node_is(node, TLU_OP_LINEAR) && !tlu_node_is_product(node));
    return passes_on ? result : 0;
}

TluDemand *tlu_find_tolerances(TluArena *arena, const TluGraph *graph,
                               const TluSettings *settings) {
    TluDemand *demands = tlu_new(arena, TluDemand, graph->values->len);
    if (!graph->allows_rewrites || settings->fixed.is_on || !settings->index.is_exact)
        return demands;
    for (guint i = 0; i < graph->values->len; i++)
        demands[i].tolerance = INFINITY;
    for (guint i = 0; i < graph->outputs->len; i++)
        demands[((TluValue *)graph->outputs->pdata[i])->id].tolerance = 0;
    for (guint i = graph->nodes->len; i-- > 0;) {
        const TluNode *node = graph->nodes->pdata[i];
        double result = INFINITY;
        for (uint32_t k = 0; k < node->output_count; k++)
            result =
                node->outputs[k] ? fmin(result, demands[node->outputs[k]->id].tolerance) : result;
        double own = node->outputs[0]->is_constant ? INFINITY : of_operands(node, result);
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                demands[node->inputs[k]->id].tolerance =
                    fmin(demands[node->inputs[k]->id].tolerance, own);
    }
    for (guint i = 0; i < graph->values->len; i++)
        demands[i].tolerance = isfinite(demands[i].tolerance) ? demands[i].tolerance : 0;
    return demands;
}

bool tlu_refine_tolerances(TluDemand *demands, const TluValue *result, uint64_t drift) {
    enum { MAX_REFINEMENTS = 2 };
    if (demands[result->id].refinements++ >= MAX_REFINEMENTS)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (g_ptr_array_add(pending, result->producer); pending->len;) {
        const TluNode *node = g_ptr_array_steal_index_fast(pending, pending->len - 1);
        for (uint32_t k = 0; node && k < node->input_count; k++) {
            TluValue *input = node->inputs[k];
            if (input && !input->is_constant && tlu_type_is_float(input->type) &&
                demands[input->id].tolerance > 0 && g_hash_table_add(seen, input)) {
                demands[input->id].tolerance /= 2 * (double)drift;
                g_ptr_array_add(pending, input->producer);
            }
        }
    }
    return true;
}
