#include "src/lower/ezkl/rules.h"

#include "src/lower/ezkl/axes.h"
#include "src/lower/ezkl/composites.h"
#include "src/lower/ezkl/constants.h"
#include "src/lower/ezkl/elementwise.h"
#include "src/lower/ezkl/integers.h"
#include "src/lower/ezkl/reading.h"
#include "src/lower/ezkl/signs.h"
#include "src/ops/fold.h"

static TluHeld copy(const TluEzkl *self, TluValue *const *inputs, uint32_t count, int scale) {
    return tlu_ezkl_label(self, tlu_fixer_copy(self->fixer, inputs, count, scale),
                          self->fixer->node->op->name);
}

// Only a Gather of constants can lie above the target scale here, and ezkl rebases its result.
static void finish_moved(TluFixer *fixer, TluHeld y) {
    tlu_ezkl_finish(fixer->own, tlu_ezkl_label(fixer->own, y, fixer->node->op->name), 1);
}

static void lower_concat(TluEzkl *self) {
    const TluNode *node = self->fixer->node;
    g_autofree TluHeld *parts = g_new(TluHeld, node->input_count);
    g_autofree TluValue **inputs = g_new(TluValue *, node->input_count);
    int scale = tlu_ezkl_align(self, node->inputs, node->input_count, parts);
    for (uint32_t k = 0; k < node->input_count; k++) {
        inputs[k] = parts[k].integer;
        bool is_even = tlu_fixer_scale(self->fixer, node->inputs[k]) == scale &&
                       scale <= self->fixer->options->target;
        if (!is_even && self->facts[self->fixer->output->id].is_sliced)
            tlu_ezkl_doubt(self,
                           "its parts have different scales, and ezkl may slice them apart again");
    }
    tlu_ezkl_finish(self, copy(self, inputs, node->input_count, scale), 1);
}

// ezkl rounds a bias anew at the scale of the sum, and so for every node that shares it.
static bool has_own_bias(TluEzkl *self, TluValue *bias, int scale) {
    TluConstantUses *uses = tlu_ezkl_uses(self->fixer->graph, self->constants, bias);
    uses->bias_scale = uses->bias_scale < 0 ? scale : uses->bias_scale;
    if ((uses->uses == uses->uses_as_bias && uses->bias_scale == scale) ||
        tlu_constant_number(bias) == 0)
        return true;
    tlu_ezkl_doubt(self, "its bias equals another constant, which ezkl would round with it");
    return false;
}

static void add_bias(TluEzkl *self, TluHeld sum, TluValue *bias) {
    TluFixer *fixer = self->fixer;
    TluArena *arena = fixer->graph->arena;
    TluHeld x = tlu_ezkl_rebase(self, sum, 1).last;
    if (x.scale != fixer->options->param_scale)
        tlu_ezkl_doubt(self,
                       "ezkl adds its bias apart, at a scale that depends on other constants");
    TluValue *steps = tlu_fixer_constant(fixer, bias, x.scale, false).integer;
    TluShape shape = tlu_shape_along(fixer->output->shape.rank - 1, steps->tensor->count);
    tlu_value_set_constant(steps, tlu_tensor_view(arena, steps->tensor, &shape));
    tlu_ezkl_keep(self, TLU_EZKL_APPLY(self, "Add", x.scale, x, (TluHeld){steps, x.scale}));
}

// tract turns a convolution with a kernel of one element into a product, and then a sum.
static void lower_product(TluEzkl *self) {
    TluFixer *fixer = self->fixer;
    const TluNode *node = fixer->node;
    int rank = MAX(MAX(node->inputs[0]->shape.rank, node->inputs[1]->shape.rank), 2);
    TluHeld a = tlu_ezkl_operand(self, node->inputs[0], rank),
            b = tlu_ezkl_operand(self, node->inputs[1], rank);
    TluValue *bias = tlu_node_input(node, 2), *inputs[] = {a.integer, b.integer, NULL};
    int scale = a.scale + b.scale;
    if (bias && !(bias->is_constant && tlu_fold(fixer->graph, bias, NULL))) {
        tlu_fixer_refuse(fixer, "its bias '%s' is known only at run time", bias->name);
    } else if (bias && (tlu_ezkl_is_pointwise(node) || !has_own_bias(self, bias, scale))) {
        add_bias(self, copy(self, inputs, 3, scale), bias);
    } else {
        inputs[2] = bias ? tlu_fixer_constant(fixer, bias, scale, false).integer : NULL;
        tlu_ezkl_finish(self, copy(self, inputs, 3, scale), 1);
    }
}

// An AveragePool divides. Any other mean is a sum times 1 / n, which is rounded as any constant is.
static void lower_mean(TluEzkl *self, TluHeld x, const TluFootprint *footprint) {
    TluFixer *fixer = self->fixer;
    TluHeld sum = tlu_ezkl_label(self, tlu_fixer_sum(fixer, x), "ReduceSum");
    if (g_str_equal(fixer->node->op->name, "AveragePool")) {
        tlu_ezkl_finish(self, tlu_ezkl_label(self, sum, "AveragePool"), footprint->taps);
        return;
    }
    const TluField *share = tlu_field_scalar(fixer->graph->arena, 1 / (float)footprint->taps);
    tlu_ezkl_finish_scaled(self, sum, tlu_graph_constant(fixer->graph, fixer->output->name, share));
    if (footprint->output.rank < x.integer->shape.rank && !fixer->error &&
        fixer->output->fixed->last.scale > fixer->options->target)
        tlu_ezkl_doubt(self, "ezkl may or may not rebase its result as it drops the axes");
}

// A sum of exponentials has a term that is exactly 1, which intervals cannot see.
static void lower_pool(TluEzkl *self) {
    TluFixer *fixer = self->fixer;
    TluHeld x = tlu_ezkl_rebased(self, fixer->node->inputs[0]);
    TluFootprint footprint;
    if (fixer->node->op->role == TLU_ROLE_MEAN) {
        if (tlu_footprint_of(fixer->graph, fixer->node, &footprint, &fixer->error) &&
            tlu_footprint_check_divisor(fixer->node, &footprint, &fixer->error))
            lower_mean(self, x, &footprint);
        return;
    }
    x = copy(self, &x.integer, 1, x.scale);
    if (fixer->facts[fixer->output->id].lo == 1) {
        x = TLU_EZKL_APPLY(self, "Max", x.scale, x,
                           tlu_ezkl_number(self, ldexp(1, x.scale), x.scale));
        x.integer->producer->is_implied = true;
    }
    tlu_ezkl_keep(self, x);
}

static void lower_node(TluFixer *fixer) {
    TluEzkl *self = fixer->own;
    const TluOp *op = fixer->node->op;
    const char *mask = fixer->graph->lowered_mask;
    self->rebases = 0;
    if (op->kind == TLU_OP_ELEMENTWISE)
        tlu_ezkl_elementwise(self);
    else if (op->kind == TLU_OP_LAYOUT)
        tlu_fixer_move(fixer, tlu_ezkl_rebased(self, fixer->node->inputs[0]), finish_moved);
    else if (op->kind == TLU_OP_CONCAT)
        lower_concat(self);
    else
        (op->role < TLU_ROLE_SUM ? lower_product : lower_pool)(self);
    if (mask != fixer->graph->lowered_mask)
        tlu_ezkl_doubt(self, "it has a mask that is too large for ezkl's integers");
}

static void start(TluFixer *fixer) {
    TluGraph *graph = fixer->graph;
    TluEzkl self = {fixer, fixer->settings->ezkl.repairs,
                    tlu_new(graph->arena, TluEzklFacts, graph->values->len),
                    .constants = tlu_ezkl_count_constants(graph)};
    tlu_ezkl_find_signs(&self);
    if (!self.repairs)
        tlu_ezkl_find_doubts(&self);
    fixer->own = tlu_arena_copy(graph->arena, &self, 1, sizeof self);
}

static bool is_never_fused(G_GNUC_UNUSED const TluNode *node) {
    return false;
}

const TluFixedRules *tlu_ezkl_rules(const TluSettings *settings) {
    static const TluFixedRules READING = {tlu_ezkl_composite, is_never_fused, start, lower_node},
                               REPAIRING = {tlu_ezkl_repaired_composite, is_never_fused, start,
                                            lower_node};
    return settings->ezkl.repairs ? &REPAIRING : &READING;
}
