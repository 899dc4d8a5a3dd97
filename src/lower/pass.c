#include "src/lower/pass.h"

#include "src/lower/constant.h"
#include "src/lower/linear.h"
#include "src/lower/registers.h"
#include "src/lower/rescale.h"
#include "src/lower/trace.h"
#include "src/lower/unranked.h"

static TluFacts *facts_of(const TluPass *pass, const TluValue *value) {
    return &pass->partition.facts[value->id];
}

// Where the rank is unknown, a constant of the model may still have given the tensor more axes.
static const TluSource *with_known_shape(const TluPass *pass, const TluValue *value,
                                         const TluSource *source) {
    const TluEmitter *emitter = &pass->partition.emitter;
    const TluShape *axes = facts_of(pass, value)->last_axes;
    TluNetNode *x = tlu_emit_fit(emitter, source->x, value);
    if (axes && axes->rank > 0)
        x = TLU_EMIT(emitter, tlu_node_like(value, TLU_NET_BROADCAST), TLU_OPERANDS(x),
                     .attributes = axes->dims, .attribute_count = (uint32_t)axes->rank);
    if (value->is_shape_believed)
        x = tlu_emit_assume(emitter, x, TLU_ASSUME_SHAPE, value->name, NULL);
    return x == source->x ? source : tlu_source_with(emitter, source, x);
}

static bool set_source(TluPass *pass, TluValue *value, const TluSource *source, bool is_anchor,
                       GError **error) {
    const TluEmitter *emitter = &pass->partition.emitter;
    facts_of(pass, value)->flow = TLU_FLOW_LIVE;
    facts_of(pass, value)->is_visited = true;
    facts_of(pass, value)->is_anchor = is_anchor;
    emitter->sources[value->id] = source ? with_known_shape(pass, value, source) : NULL;
    if (source && is_anchor && !tlu_assume_source(pass->assumed, &pass->partition, value, error))
        return false;
    if (source && !value->is_inner) // so that `run` can give it
        tlu_emit_tensor(emitter, value);
    return true;
}

// Whether an integer with no table is worth a table's input. A sum that was too wide for its type
// is not, nor is the arithmetic after it until something clamps.
static bool is_fit_source(const TluPass *pass, const TluValue *value) {
    const TluNode *node = value->producer;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return tlu_node_is_quantizer(node) || tlu_cuts_has(pass->partition.cuts, value);
    return !node || !node->op || node->op->role < TLU_ROLE_CONV || tlu_type_bits(value->type) < 32;
}

// An integer that has no table is still a source, since its type or a clamp bounds it.
static bool set_untabled(TluPass *pass, TluValue *value, TluFlow flow, GError **error) {
    TluPartition *partition = &pass->partition;
    const TluEmitter *emitter = &partition->emitter;
    if (value->is_shape_believed)
        emitter->tensors[value->id] = tlu_emit_assume(emitter, tlu_emit_tensor(emitter, value),
                                                      TLU_ASSUME_SHAPE, value->name, NULL);
    facts_of(pass, value)->flow = flow;
    facts_of(pass, value)->is_visited = true;
    tlu_assume_bounds(pass->assumed, partition, value);
    if (!value->is_one_hot && (!tlu_type_is_integer(value->type) || !is_fit_source(pass, value)))
        return true;
    tlu_cuts_add(partition->cuts, value);
    TluNetNode *tensor = tlu_emit_tensor(emitter, value);
    TluNetNode *x = value->is_one_hot
                        ? tlu_emit_enter(emitter, tensor, tlu_bounds_between(emitter->arena, 0, 1))
                        : tlu_emit_untabled(partition, value, tensor);
    if (!set_source(pass, value, tlu_source_new(emitter, x, value), true, error))
        return false;
    if (value->producer &&
        tlu_source_reach(partition->emitter.sources[value->id]) >= TLU_MAX_INTEGER) {
        facts_of(pass, value)->flow = flow;
        partition->emitter.sources[value->id] = NULL;
    }
    return true;
}

bool tlu_node_is_dynamic(const TluNode *node) {
    return node && node->op && node->op->role == TLU_ROLE_DYNAMIC;
}

// Dynamic quantization spoils every layer alike, which is said once.
static bool is_said_already(TluPass *pass, const TluNode *node) {
    for (uint32_t i = 0; i < node->input_count && node->refusal; i++)
        if (node->inputs[i] && tlu_node_is_dynamic(node->inputs[i]->producer))
            return true;
    bool is_repeat = tlu_node_is_dynamic(node) && pass->has_said_dynamic;
    pass->has_said_dynamic |= tlu_node_is_dynamic(node);
    return is_repeat;
}

// Lists the node, unless it has no `reason` of its own.
static bool lose_node(TluPass *pass, const TluNode *node, const char *reason, GError **error) {
    TluPlan *plan = pass->partition.plan;
    bool is_tail = pass->is_tail[node->id] && (node->op->kind == TLU_OP_OPAQUE ||
                                               !tlu_type_is_integer(node->outputs[0]->type));
    facts_of(pass, node->outputs[0])->is_skipped = reason && !is_tail;
    if (reason && !is_said_already(pass, node))
        tlu_plan_remark(plan, is_tail ? plan->edges : plan->skipped, node->name, reason);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !set_untabled(pass, node->outputs[i], TLU_FLOW_LOST, error))
            return false;
    return true;
}

// For each flow, one of the node's variable operands that has it.
typedef struct {
    const TluValue *of[TLU_FLOW_LOST + 1];
} Flows;

static Flows operand_flows(const TluPass *pass, const TluNode *node) {
    Flows flows = {0};
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            flows.of[facts_of(pass, node->inputs[i])->flow] = node->inputs[i];
    return flows;
}

// Fails unless the sum can be the node's output, in its own register or in one that the user
// allows.
static bool admit_sum(const TluPass *pass, const TluNode *node, const TluSource *sum,
                      GError **error) {
    bool is_widened = tlu_check_sum_register(&pass->partition, node, sum);
    return (is_widened && tlu_field_is(sum->scale, 1) && tlu_field_is(sum->offset, 0)) ||
           tlu_accumulator_check(sum, node, error);
}

// The sum that an elementwise node makes, if that is to be a source of its own.
static const TluSource *find_sum(TluPass *pass, const TluNode *node) {
    TluPartition *partition = &pass->partition;
    const TluValue *output = node->outputs[0];
    bool is_join = tlu_cuts_is_join(partition->cuts, node);
    const TluSource *sum =
        (is_join ? tlu_source_sum : tlu_source_biased)(&partition->emitter, node);
    if (!sum || !admit_sum(pass, node, sum, NULL))
        return NULL;
    // Inside a site, a bias would be added in the node's own type.
    if (!is_join && !tlu_source_fits(sum, output->type))
        partition->is_stale |= tlu_cuts_add(partition->cuts, output);
    return is_join || tlu_cuts_has(partition->cuts, output) ? sum : NULL;
}

static bool visit_live(TluPass *pass, const TluNode *node, GError **error) {
    TluPartition *partition = &pass->partition;
    TluValue *output = node->outputs[0];
    if (tlu_rescale_ends_at(partition, node))
        partition->is_stale |= tlu_cuts_add(partition->cuts, output);
    const TluSource *source = find_sum(pass, node);
    if (source)
        return set_source(pass, output, source, true, error);
    if (!tlu_cuts_has(partition->cuts, output)) {
        source = partition->emitter.sources[node->inputs[0]->id];
        return set_source(pass, output, tlu_source_view(&partition->emitter, node, source), false,
                          error);
    }
    facts_of(pass, output)->flow = TLU_FLOW_LIVE;
    return tlu_trace(partition, output, &source, error) &&
           set_source(pass, output, source, true, error);
}

static bool visit_elementwise(TluPass *pass, const TluNode *node, GError **error) {
    TluPlan *plan = pass->partition.plan;
    Flows flows = operand_flows(pass, node);
    const TluValue *edge = flows.of[TLU_FLOW_EDGE];
    if (flows.of[TLU_FLOW_LOST] || (!edge && !flows.of[TLU_FLOW_LIVE]))
        return lose_node(pass, node, NULL, error);
    if (!edge)
        return visit_live(pass, node, error);
    if (flows.of[TLU_FLOW_LIVE]) {
        g_autoptr(GError) reason = NULL;
        tlu_refuse_floats(edge, &reason);
        return lose_node(pass, node, reason->message, error);
    }
    if (tlu_node_is_quantizer(node))
        tlu_plan_remark(plan, plan->edges, node->name,
                        node->origin && node->origin->op->kind == TLU_OP_LINEAR
                            ? "it takes a float input of the model to hold integers"
                            : "it quantizes a float input of the model");
    return set_untabled(pass, node->outputs[0], TLU_FLOW_EDGE, error);
}

static bool visit_layout(TluPass *pass, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &pass->partition.emitter;
    TluValue *input = node->inputs[0];
    for (uint32_t i = 0; i < node->output_count; i++) {
        TluValue *output = node->outputs[i];
        if (!output || !output->layout)
            continue;
        const TluSource
            *source; // a constant has one if it is indexed at run time, as an embedding is
        if (!tlu_source_of(emitter, input, TLU_ALL_AXES, &source, error))
            return false;
        source = tlu_source_move(emitter, output, source);
        TluFlow flow = source ? TLU_FLOW_LIVE : facts_of(pass, input)->flow;
        if (!(flow == TLU_FLOW_LIVE ? set_source(pass, output, source, true, error)
                                    : set_untabled(pass, output, flow, error)))
            return false;
    }
    return true;
}

static bool visit_concat(TluPass *pass, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &pass->partition.emitter;
    Flows flows = operand_flows(pass, node);
    if (!flows.of[TLU_FLOW_LIVE])
        return set_untabled(pass, node->outputs[0],
                            flows.of[TLU_FLOW_LOST] ? TLU_FLOW_LOST : TLU_FLOW_EDGE, error);
    g_autofree const TluSource **inputs = g_new0(const TluSource *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        if (!tlu_source_of(emitter, node->inputs[k], 0, &inputs[k], error))
            return false;
    return set_source(pass, node->outputs[0], tlu_source_concat(emitter, node, inputs), true,
                      error);
}

// Whether a product would have no table even if its variable operands had not been lost.
static bool has_float_weights(const TluPass *pass, const TluNode *node) {
    for (uint32_t k = 0; node->op->role < TLU_ROLE_SUM && k < 2; k++) {
        TluQuantized weights;
        if (node->inputs[k]->is_constant &&
            tlu_quantized_constant(&pass->partition.emitter, node->inputs[k], &weights, NULL) &&
            !weights.integers)
            return true;
    }
    return false;
}

static bool visit_linear(TluPass *pass, const TluNode *node, GError **error) {
    const TluValue *lost = operand_flows(pass, node).of[TLU_FLOW_LOST];
    if (lost && !has_float_weights(pass, node))
        return tlu_unsupported(
            error, "its input '%s' comes from a skipped node, with no quantizer between",
            lost->name);
    const TluSource *source =
        (node->op->role < TLU_ROLE_SUM ? tlu_source_product
                                       : tlu_source_pool)(&pass->partition.emitter, node, error);
    bool chooses = node->op->role == TLU_ROLE_MAX || node->op->role == TLU_ROLE_MIN;
    return source && (chooses || admit_sum(pass, node, source, error)) &&
           set_source(pass, node->outputs[0], source, true, error);
}

static bool visit_exact(TluPass *pass, const TluNode *node, GError **error) {
    if (operand_flows(pass, node).of[TLU_FLOW_LOST])
        return lose_node(pass, node, NULL, error);
    const TluSource *source = tlu_source_exact(&pass->partition.emitter, node, error);
    return source && set_source(pass, node->outputs[0], source, true, error);
}

static bool dispatch(TluPass *pass, const TluNode *node, GError **error) {
    if (node->refusal)
        return tlu_unsupported(error, "%s", node->refusal);
    if (!tlu_unranked_check(&pass->partition, node, error))
        return false;
    switch (node->op->kind) {
    case TLU_OP_ELEMENTWISE: return visit_elementwise(pass, node, error);
    case TLU_OP_LAYOUT: return visit_layout(pass, node, error);
    case TLU_OP_CONCAT: return visit_concat(pass, node, error);
    case TLU_OP_LINEAR: return visit_linear(pass, node, error);
    case TLU_OP_EXACT: return visit_exact(pass, node, error);
    default: return tlu_unsupported(error, "%s has no table", node->op_type);
    }
}

static bool visit(TluPass *pass, const TluNode *node, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (node->outputs[0]->is_constant && !node->refusal)
        return true;
    if (dispatch(pass, node, &failure) && tlu_arena_check(pass->partition.emitter.arena, &failure))
        return true;
    if (failure->code == TLU_UNSUPPORTED)
        return lose_node(pass, node, failure->message, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return tlu_node_blame(node, error);
}

static bool is_quantizers_own(const TluValue *value) {
    return value->producer->op == &TLU_FROM_INTEGER &&
           (value->fixed || value->producer->inputs[0]->holder == value);
}

// Formats 1 and 2 took inputs to hold whole numbers unasked, even those that were never used so.
static bool add_input(TluPass *pass, TluValue *input, GError **error) {
    const TluEmitter *emitter = &pass->partition.emitter;
    const TluSettings *settings = &pass->partition.plan->settings;
    TluNetNode node = tlu_node_like(input, TLU_NET_INPUT);
    node.type = input->type;
    node.is_tensor = true;
    TluNetNode *tensor = tlu_net_add(emitter->net, node);
    g_ptr_array_add(emitter->net->inputs, tensor);
    if (input->is_one_hot ||
        (tlu_is_assumed_integer(input, settings) && !settings->guesses_dimensions))
        tensor = tlu_emit_assume(emitter, tensor,
                                 input->is_one_hot ? TLU_ASSUME_ONE_HOT : TLU_ASSUME_INTEGERS,
                                 input->name, NULL);
    emitter->tensors[input->id] = tensor;
    return set_untabled(pass, input, TLU_FLOW_EDGE, error);
}

bool tlu_is_assumed_integer(const TluValue *input, const TluSettings *settings) {
    return input->integrality == TLU_BOUNDED_INPUT && tlu_type_is_float(input->type) &&
           !settings->fixed.is_on;
}

bool tlu_pass_run(TluPass *pass, GError **error) {
    const TluGraph *graph = pass->partition.emitter.graph;
    TluPlan *plan = pass->partition.plan;
    for (guint i = 0; i < graph->inputs->len; i++)
        if (!add_input(pass, graph->inputs->pdata[i], error))
            return false;
    for (guint i = 0; i < graph->nodes->len; i++) {
        tlu_trace_count_paths(&pass->partition, graph->nodes->pdata[i]);
        if (!visit(pass, graph->nodes->pdata[i], error))
            return false;
        tlu_rescale_follow(&pass->partition, graph->nodes->pdata[i]);
    }
    for (guint i = 0; i < graph->outputs->len; i++) {
        const TluValue *output = graph->outputs->pdata[i];
        if (tlu_type_is_float(output->type) && facts_of(pass, output)->flow == TLU_FLOW_LIVE &&
            output->producer && !is_quantizers_own(output))
            tlu_plan_remark(plan, plan->edges, output->producer->name,
                            "it ends a float tail, which reaches no quantizer");
    }
    return true;
}
