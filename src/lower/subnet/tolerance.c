#include "src/lower/subnet/tolerance.h"

#include <math.h>

#include "src/graph/field.h"
#include "src/ops/op.h"
#include "src/ops/resize.h"

#define SHARE_OF_A_STEP (1.0 / 16)
#define SHARE_IN_FIXED_POINT (1.0 / 4) // where nothing magnifies it afterwards

static double magnitude(const TluTensor *constant, TluCombine choose) {
    double found = NAN;
    for (int64_t i = 0; constant && i < constant->count; i++)
        found = choose(found, fabs(tlu_tensor_get(constant, i)));
    return found > 0 ? found : 1;
}

static double of_elementwise(const TluNode *node, double result) {
    if (tlu_node_is_quantizer(node))
        return SHARE_OF_A_STEP * (node->op->align ? magnitude(node->inputs[1]->tensor, fmin) : 1);
    if (!tlu_type_is_float(node->outputs[0]->type))
        return 0;
    if (g_str_equal(node->op->name, "Mul"))
        return result / magnitude(node->inputs[!node->inputs[0]->is_constant]->tensor, fmax);
    return g_str_equal(node->op->name, "Div") ? result * magnitude(node->inputs[1]->tensor, fmin)
                                              : result;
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

// A norm magnifies an error most on a row whose variance is far below its epsilon.
double tlu_normalizer_tolerance(const TluNormalizer *normalizer, double result) {
    if (!tlu_normalizer_is_norm(normalizer))
        return result / 2;
    return result / magnitude(normalizer->gain, fmax) *
           sqrt(normalizer->epsilon / normalizer->length);
}

// The state of the backward pass.
typedef struct {
    TluGraph *graph;
    const TluFixedOptions *fixed;
    TluDemand *demands;
    bool *is_needed; // for each value: something other than a normalizer's own parts reads it
} Search;

static void demand(const Search *self, const TluValue *value, double tolerance) {
    self->demands[value->id].tolerance = fmin(self->demands[value->id].tolerance, tolerance);
    self->is_needed[value->id] = true;
}

static void visit(const Search *self, const TluNode *node) {
    TluDemand *own = &self->demands[node->outputs[0]->id];
    TluNormalizer normalizer;
    if ((own->is_part &= !self->is_needed[node->outputs[0]->id]))
        return;
    double result = INFINITY;
    for (uint32_t k = 0; k < node->output_count; k++)
        if (node->outputs[k])
            result = fmin(result, self->demands[node->outputs[k]->id].tolerance);
    if (result > 0 && tlu_normalizer_of(self->graph, node, &normalizer, NULL)) {
        for (int i = 0; i < normalizer.part_count; i++)
            self->demands[normalizer.parts[i]->outputs[0]->id].is_part = true;
        demand(self, normalizer.x, tlu_normalizer_tolerance(&normalizer, result));
        return;
    }
    // In fixed point, a normalizer is all that is left in floats on purpose.
    double operands = !self->fixed->is_on      ? of_operands(node, result)
                      : node->op == &TLU_ENTER ? ldexp(SHARE_IN_FIXED_POINT, -self->fixed->target)
                                               : 0;
    for (uint32_t k = 0; k < node->input_count; k++)
        if (node->inputs[k])
            demand(self, node->inputs[k], node->outputs[0]->is_constant ? INFINITY : operands);
}

TluDemand *tlu_find_tolerances(TluArena *arena, TluGraph *graph, const TluSettings *settings) {
    TluDemand *demands = tlu_new(arena, TluDemand, graph->values->len);
    if (!graph->takes_subnets)
        return demands;
    g_autofree bool *is_needed = g_new0(bool, graph->values->len);
    Search search = {graph, &settings->fixed, demands, is_needed};
    for (guint i = 0; i < graph->values->len; i++)
        demands[i].tolerance = INFINITY;
    for (guint i = 0; i < graph->outputs->len; i++)
        demand(&search, graph->outputs->pdata[i], 0);
    for (guint i = graph->nodes->len; i-- > 0;)
        visit(&search, graph->nodes->pdata[i]);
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
                (demands[input->id].tolerance > 0 || demands[input->id].is_part) &&
                g_hash_table_add(seen, input)) {
                demands[input->id].tolerance /= 2 * (double)drift;
                g_ptr_array_add(pending, input->producer);
            }
        }
    }
    return true;
}
