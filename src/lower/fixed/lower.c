// Every float node is lowered in turn, whether or not anything needs its integer. Each float tensor
// is then computed again from its integer, and sorting the graph drops whatever no output needs.
#include "src/lower/fixed/lower.h"

#include "src/lower/ezkl/rules.h"
#include "src/lower/fixed/composites.h"
#include "src/ops/fold.h"

static void finish(TluFixer *self, TluHeld y) {
    tlu_fixer_finish(self, y, 1);
}

static bool has_range(const TluGraph *graph, const TluSettings *settings, const TluValue *input) {
    for (size_t i = 0; i < settings->assumption_count; i++) {
        const char *name = settings->assumptions[i].tensor;
        // A name that matches no tensor is reported later, with a better message.
        if (!*name || !tlu_graph_find(graph, name) || g_str_equal(name, input->name))
            return true;
    }
    return false;
}

// A cache of keys or values is an input that is read only to put new ones after it.
static bool is_cache(const TluFixer *self, const TluValue *value) {
    const TluNode *concat = self->node;
    const TluGroup *group = &self->groups[value->id];
    return self->graph->takes_subnets && concat->input_count == 2 && value == concat->inputs[0] &&
           !group->producer && !value->is_constant && !value->is_one_hot && group->uses == 1 &&
           self->groups[concat->inputs[1]->id].producer && !concat->inputs[1]->is_constant &&
           self->output->shape.rank > 2 &&
           tlu_concat_axis(concat) >= self->output->shape.rank - 2 &&
           !has_range(self->graph, self->settings, value);
}

static void limit_cache(TluFixer *self, TluValue *cache) {
    TluHeld fresh = tlu_fixer_held(self, self->node->inputs[1]);
    TluHeld entered = tlu_fixer_enter(self, cache, fresh.scale),
            x = tlu_fixer_integer(self, cache, fresh.scale);
    tlu_node_append(self->graph, &TLU_CACHED, cache->name,
                    (TluValue *[]){entered.integer, fresh.integer}, 2, x.integer);
    cache->fixed =
        tlu_arena_copy(self->graph->arena, &(TluFixed){entered, x, x, 0}, 1, sizeof(TluFixed));
}

static void lower_concat(TluFixer *self) {
    uint32_t count = self->node->input_count;
    g_autofree TluValue **parts = g_new(TluValue *, count);
    if (is_cache(self, self->node->inputs[0]))
        limit_cache(self, self->node->inputs[0]);
    int scale = tlu_fixer_largest_scale(self);
    for (uint32_t k = 0; k < count; k++)
        parts[k] = tlu_fixer_raised(self, self->node->inputs[k], scale);
    tlu_fixer_finish(self, tlu_fixer_copy(self, parts, count, scale), 1);
}

static void lower_product(TluFixer *self) {
    TluValue *bias = tlu_node_input(self->node, 2);
    TluHeld a = tlu_fixer_held(self, self->node->inputs[0]),
            b = tlu_fixer_held(self, self->node->inputs[1]);
    if (bias && bias->is_constant)
        bias = tlu_fixer_constant(self, bias, a.scale + b.scale, false).integer;
    else if (bias)
        tlu_fixer_refuse(self, "its bias '%s' is known only at run time", bias->name);
    TluValue *inputs[] = {a.integer, b.integer, bias};
    tlu_fixer_finish(self, tlu_fixer_copy(self, inputs, 3, a.scale + b.scale), 1);
}

// A mean is a sum and a division, which takes in the rebase of a product or a mean just before it.
static void lower_mean(TluFixer *self, const TluFootprint *footprint) {
    TluValue *input = self->node->inputs[0];
    const TluNode *before = self->groups[input->id].producer;
    bool merges = tlu_node_is(before, TLU_OP_ELEMENTWISE) ||
                  (before && before->op && before->op->role == TLU_ROLE_MEAN);
    int64_t divisor = footprint->taps;
    TluHeld x = merges ? tlu_fixer_unrebased(self, input, &divisor) : tlu_fixer_held(self, input);
    tlu_fixer_finish(self, tlu_fixer_sum(self, x), divisor);
}

static void lower_pool(TluFixer *self) {
    TluFootprint footprint;
    if (self->node->op->role != TLU_ROLE_MEAN) {
        TluHeld x = tlu_fixer_held(self, self->node->inputs[0]);
        finish(self, tlu_fixer_copy(self, &x.integer, 1, x.scale));
    } else if (tlu_footprint_of(self->graph, self->node, &footprint, &self->error) &&
               tlu_footprint_check_divisor(self->node, &footprint, &self->error)) {
        lower_mean(self, &footprint);
    }
}

// Constants, integer ops that are exact already, and ops that have no table are kept as they are.
static bool is_kept(const TluNode *node) {
    const TluValue *output = node->outputs[0];
    if (output->is_constant || node->refusal || node->op->kind > TLU_OP_LINEAR ||
        node->op->role == TLU_ROLE_PRODUCT)
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !tlu_type_bits(node->inputs[i]->type))
            return true;
    return node->op->kind != TLU_OP_ELEMENTWISE && !tlu_type_is_float(output->type);
}

static void lower_elementwise(TluFixer *self) {
    if (!tlu_fixer_arithmetic(self))
        tlu_fixer_refuse(self, "%s of several variables has no table in fixed point",
                         self->node->op_type);
}

static void dispatch(TluFixer *self) {
    const TluOp *op = self->node->op;
    const TluGroup *group = &self->groups[self->output->id];
    if (self->subnets[self->output->id])
        tlu_fixer_subnet(self, self->subnets[self->output->id]);
    else if (group->start && group->is_needed)
        tlu_fixer_nonlinear(self);
    else if (op->kind == TLU_OP_ELEMENTWISE && !group->start)
        lower_elementwise(self);
    else if (op->kind == TLU_OP_LAYOUT)
        tlu_fixer_move(self, tlu_fixer_held(self, self->node->inputs[0]), finish);
    else if (op->kind == TLU_OP_CONCAT)
        lower_concat(self);
    else if (op->kind == TLU_OP_LINEAR)
        (op->role < TLU_ROLE_SUM ? lower_product : lower_pool)(self);
}

static void keep(TluGraph *graph, TluNode *node) {
    node->id = graph->nodes->len;
    g_ptr_array_add(graph->nodes, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]) {
            node->outputs[i]->producer = node;
            node->outputs[i]->fixed = NULL;
        }
}

static bool lower_node(TluFixer *self, const TluFixedRules *rules, TluNode *node, GError **error) {
    self->node = node;
    self->output = node->outputs[0];
    bool stays = is_kept(node);
    if (!stays && (node->op->role == TLU_ROLE_QUANTIZE || node->op->role == TLU_ROLE_DEQUANTIZE))
        return tlu_bad_input(
            error,
            "the model is quantized already, as node '%s' shows, so it takes no scale; leave that option out, and --target ezkl, which stands for one",
            node->name);
    if (!stays)
        rules->lower_node(self);
    g_autoptr(GError) failure = g_steal_pointer(&self->error);
    if (failure && failure->code != TLU_UNSUPPORTED) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return tlu_node_blame(node, error);
    }
    node->refusal = failure ? tlu_arena_text(self->graph->arena, failure->message) : node->refusal;
    if (stays || failure)
        keep(self->graph, node);
    // Each float is computed again from its integer, for a node that was kept or for an output.
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->fixed)
            tlu_fixer_leave(self->graph, node->name, node->outputs[i]->fixed->last,
                            node->outputs[i]);
    return tlu_arena_check(self->graph->arena, error);
}

static bool check_ranges(const TluGraph *graph, const TluSettings *settings, GError **error) {
    for (guint i = 0; i < graph->inputs->len; i++) {
        const TluValue *input = graph->inputs->pdata[i];
        if (input->fixed && input->fixed->last.integer->producer->op != &TLU_CACHED &&
            !has_range(graph, settings, input))
            return tlu_bad_input(
                error,
                "in fixed point each float input needs a range, and '%s' has none; give one with --input-range '%s=LO:HI' or --ranges",
                input->name, input->name);
    }
    return true;
}

static const TluFixedRules *rules_of(const TluSettings *settings) {
    static const TluFixedRules GENERAL = {tlu_composite, tlu_node_is_nonlinear, NULL, dispatch};
    return tlu_is_ezkl(settings) ? tlu_ezkl_rules(settings) : &GENERAL;
}

void tlu_prepare_for_fixed(TluGraph *graph, const TluSettings *settings) {
    graph->find_first = tlu_composite_first;
    graph->find_composite = rules_of(settings)->find_composite;
}

bool tlu_lower_to_fixed(TluGraph *graph, const TluSettings *settings, GError **error) {
    const TluFixedRules *rules = rules_of(settings);
    if (!tlu_graph_sort(graph, error)) // an expansion may have left nodes that nothing reads
        return false;
    g_autofree TluGroup *groups = tlu_groups_find(graph, rules->needs_table, settings->fuses);
    g_autofree TluFact *facts = tlu_facts_find(graph);
    g_autofree const TluNormalizer **subnets = tlu_fixer_find_subnets(graph);
    g_autofree TluValue **quantized = g_new0(TluValue *, graph->values->len);
    g_autofree TluHeld *inverses = g_new0(TluHeld, graph->values->len);
    TluFixer self = {graph,   settings,  &settings->fixed,    NULL, groups, facts,
                     subnets, quantized, .inverses = inverses};
    if (rules->start)
        rules->start(&self);
    graph->float_nodes = graph->nodes;
    graph->nodes = tlu_arena_pointers(graph->arena);
    for (guint i = 0; i < graph->float_nodes->len; i++)
        if (!lower_node(&self, rules, graph->float_nodes->pdata[i], error))
            return false;
    return check_ranges(graph, settings, error) && tlu_graph_sort(graph, error);
}
