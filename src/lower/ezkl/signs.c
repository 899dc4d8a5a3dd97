#include "src/lower/ezkl/signs.h"

#include "src/ops/fold.h"

static TluSign sign_from(double least) {
    return least > 0 ? TLU_POSITIVE : least == 0 ? TLU_NOT_NEGATIVE : TLU_ANY_SIGN;
}

static TluSign sign_of(const TluEzkl *self, TluValue *value) {
    TluGraph *graph = self->fixer->graph;
    const TluTensor *tensor = value->is_constant ? tlu_fold(graph, value, NULL) : NULL;
    double least = INFINITY;
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        least = fmin(least, tlu_tensor_get(tensor, i));
    return tensor ? sign_from(least) : self->facts[value->id].sign;
}

static bool is_square(const TluNode *node) {
    double power = node->op->primitive == TLU_POW ? tlu_constant_number(node->inputs[1]) : NAN;
    return fmod(power, 2) == 0 ||
           (node->op->primitive == TLU_MUL && node->inputs[0] == node->inputs[1]);
}

static TluSign sign_of_result(const TluEzkl *self, const TluNode *node) {
    const char *name = node->op->name;
    const TluLayout *layout = node->outputs[0]->layout;
    TluSign least = TLU_POSITIVE, most = TLU_ANY_SIGN;
    uint32_t end = node->op->primitive == TLU_POW ? 1 : tlu_node_data_inputs(node);
    for (uint32_t k = node->op->role == TLU_ROLE_WHERE; k < end; k++) {
        TluSign sign = node->inputs[k] ? sign_of(self, node->inputs[k]) : least;
        least = MIN(least, sign);
        most = MAX(most, sign);
    }
    bool ends_softplus = node->origin && node->origin->outputs[0] == node->outputs[0] &&
                         g_str_equal(node->origin->op_type, "Softplus");
    if (ends_softplus || TLU_IS_ONE_OF(name, "Cosh", "Exp", "Sigmoid"))
        return TLU_POSITIVE;
    if (is_square(node) || TLU_IS_ONE_OF(name, "Abs", "Relu", "Sqrt"))
        return MAX(least, TLU_NOT_NEGATIVE);
    if (g_str_equal(name, "Max") || (g_str_equal(name, "Add") && least))
        return most;
    if (layout)
        return layout->fills ? MIN(least, sign_from(layout->fill)) : least;
    bool keeps = node->op->role >= TLU_ROLE_SUM ||
                 TLU_IS_ONE_OF(name, "Cast", "Concat", "Dropout", "Identity", "Min", "Mul", "Pow",
                               "Reciprocal", "Tanh", "Where");
    return keeps && tlu_type_is_float(node->outputs[0]->type) ? least : TLU_ANY_SIGN;
}

static void sign_inputs(TluEzkl *self) {
    const TluGraph *graph = self->fixer->graph;
    const TluSettings *settings = self->fixer->settings;
    for (size_t i = 0; i < settings->assumption_count; i++) {
        const TluAssumption *it = &settings->assumptions[i];
        const TluValue *value = !*it->tensor && graph->inputs->len == 1
                                    ? graph->inputs->pdata[0]
                                    : tlu_graph_find(graph, it->tensor);
        if (value)
            self->facts[value->id].sign = sign_from(it->lo);
    }
}

void tlu_ezkl_find_signs(TluEzkl *self) {
    const GPtrArray *nodes = self->fixer->graph->nodes;
    sign_inputs(self);
    for (guint i = 0; i < nodes->len; i++) {
        const TluNode *node = nodes->pdata[i];
        if (node->refusal || node->op->kind > TLU_OP_LINEAR || node->outputs[0]->is_constant)
            continue;
        TluSign sign = sign_of_result(self, node);
        for (uint32_t k = 0; k < node->output_count; k++)
            if (node->outputs[k])
                self->facts[node->outputs[k]->id].sign =
                    MAX(self->facts[node->outputs[k]->id].sign, sign);
        self->facts[node->inputs[0]->id].is_inverted |= g_str_equal(node->op->name, "Reciprocal");
    }
}
