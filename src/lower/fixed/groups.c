#include "src/lower/fixed/groups.h"

#include <math.h>

#include "src/ops/operand.h"

enum {
    MAX_POWER = 4,
    MAX_DEPTH = 256, // a node may lie in several lookups, so without a limit the work is quadratic
};

int tlu_node_small_power(const TluNode *node) {
    double power = node->op->primitive == TLU_POW ? tlu_constant_number(node->inputs[1]) : 0;
    return power >= 1 && power <= MAX_POWER && power == (int)power ? (int)power : 0;
}

static bool takes_floats(const TluNode *node) {
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && tlu_type_is_float(node->inputs[i]->type))
            return true;
    return false;
}

bool tlu_node_is_nonlinear(const TluNode *node) {
    if (!takes_floats(node) || node->op->role == TLU_ROLE_IDENTITY)
        return false;
    // Attention compares its mask with a number, and the mask's range is far too wide for a table.
    if (node->origin && g_str_equal(node->origin->op_type, "Attention") &&
        g_str_equal(node->op->name, "Greater"))
        return false;
    if (node->op->role == TLU_ROLE_CAST)
        return !tlu_type_is_float(node->outputs[0]->type);
    if (node->op->primitive == TLU_DIV)
        return node->inputs[1] && !node->inputs[1]->is_constant;
    return !TLU_IS_ONE_OF(node->op->name, "Add", "Mean", "Mul", "Neg", "Sub", "Sum", "Where") &&
           !tlu_node_small_power(node);
}

// What an elementwise node's operands have in common.
typedef struct {
    TluValue *root; // NULL unless they all have the same
    uint32_t depth;
    bool is_nonlinear, is_per_channel;
} Operands;

static Operands operands_of(const TluGroup *groups, const TluNode *node) {
    Operands all = {0};
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE) || !tlu_type_bits(node->outputs[0]->type))
        return all;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++) {
        const TluValue *input = node->inputs[i];
        if (!input || input->is_constant) {
            all.is_per_channel |= input && input->tensor && input->tensor->count > 1 &&
                                  isnan(tlu_constant_number(node->inputs[i]));
            continue;
        }
        const TluGroup *group = &groups[input->id];
        if ((all.root && all.root != group->root) || !tlu_type_bits(input->type))
            return (Operands){0};
        all.root = group->root;
        all.depth = MAX(all.depth, group->root == input ? 0 : group->depth);
        all.is_nonlinear |= group->start && group->root != input;
    }
    return all;
}

typedef struct {
    const TluGraph *graph;
    TluGroup *groups;
    bool (*is_nonlinear)(const TluNode *node);
    bool fuses;
} Grouping;

// Per-channel arithmetic stays out of a lookup unless it lies between two non-linear ops. The first
// pass does not yet know which nodes feed a non-linear op, and assumes that all do.
static void follow_roots(const Grouping *self, bool is_first) {
    for (guint i = 0; i < self->graph->nodes->len; i++) {
        const TluNode *node = self->graph->nodes->pdata[i];
        TluValue *output = node->outputs[0];
        TluGroup *group = &self->groups[output->id];
        Operands all = output->is_constant ? (Operands){0} : operands_of(self->groups, node);
        bool is_nonlinear = all.root && self->is_nonlinear(node);
        bool is_between = all.is_nonlinear && (is_first || group->feeds_nonlinear);
        bool stays_out = !all.root || (all.is_per_channel && !is_nonlinear && !is_between);
        group->start = !stays_out && (is_nonlinear || all.is_nonlinear) ? all.root : NULL;
        group->depth = all.depth + 1;
        group->root = stays_out || !self->fuses || group->depth >= MAX_DEPTH ? output : all.root;
    }
}

static void find_feeders(const Grouping *self) {
    for (guint i = self->graph->nodes->len; i-- > 0;) {
        const TluNode *node = self->graph->nodes->pdata[i];
        const TluGroup *group = &self->groups[node->outputs[0]->id];
        bool feeds = group->start && (group->feeds_nonlinear || self->is_nonlinear(node));
        for (uint32_t k = 0; feeds && k < node->input_count; k++)
            if (node->inputs[k])
                self->groups[node->inputs[k]->id].feeds_nonlinear = true;
    }
}

static void count_use(TluGroup *groups, const TluValue *value, bool is_fused) {
    groups[value->id].uses++;
    groups[value->id].is_needed |= !is_fused || groups[value->id].root == value;
}

TluGroup *tlu_groups_find(const TluGraph *graph, bool (*is_nonlinear)(const TluNode *),
                          bool fuses) {
    Grouping self = {graph, g_new0(TluGroup, graph->values->len), is_nonlinear, fuses};
    for (guint i = 0; i < graph->values->len; i++) {
        TluValue *value = graph->values->pdata[i];
        self.groups[i] = (TluGroup){value->producer, .root = value};
    }
    follow_roots(&self, true);
    find_feeders(&self);
    follow_roots(&self, false);
    for (guint i = 0; i < graph->outputs->len; i++)
        count_use(self.groups, graph->outputs->pdata[i], false);
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                count_use(self.groups, node->inputs[k],
                          self.groups[node->outputs[0]->id].start &&
                              k < tlu_node_data_inputs(node));
    }
    return self.groups;
}
