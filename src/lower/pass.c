#include "src/lower/pass.h"

#include "src/lower/assume.h"
#include "src/lower/constant.h"
#include "src/lower/limits.h"
#include "src/lower/linear.h"
#include "src/lower/positional.h"
#include "src/lower/quotient.h"
#include "src/lower/registers.h"
#include "src/lower/rescale.h"
#include "src/lower/stages.h"
#include "src/lower/subnet/envelope.h"
#include "src/lower/subnet/subnet.h"
#include "src/lower/trace.h"
#include "src/lower/unranked.h"
#include "src/ops/stage.h"

static TluFacts *facts_of(const TluPartition *self, const TluValue *value) {
    return &self->facts[value->id];
}

// For each flow, one of the node's operands that has it, or NULL.
typedef struct {
    const TluValue *of[TLU_FLOW_LOST + 1];
} Flows;

static Flows operand_flows(const TluPartition *self, const TluNode *node) {
    Flows flows = {0};
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            flows.of[facts_of(self, node->inputs[i])->flow] = node->inputs[i];
    return flows;
}

// Where the rank is unknown, a constant of the model may still have given the tensor more axes.
static const TluSource *with_known_shape(const TluPartition *self, const TluValue *value,
                                         const TluSource *source) {
    const TluEmitter *emitter = &self->emitter;
    const TluShape *axes = facts_of(self, value)->last_axes;
    TluNetNode *x = tlu_emit_fit(emitter, source->x, value);
    if (axes && axes->rank > 0)
        x = TLU_EMIT(emitter, tlu_node_like(value, TLU_NET_BROADCAST), TLU_OPERANDS(x),
                     .attributes = axes->dims, .attribute_count = (uint32_t)axes->rank);
    if (value->is_shape_believed)
        x = tlu_emit_assume(emitter, x, TLU_ASSUME_SHAPE, value->name, NULL);
    return x == source->x ? source : tlu_source_with(emitter, source, x);
}

static bool set_source(TluPartition *self, TluValue *value, const TluSource *source, bool is_anchor,
                       GError **error) {
    const TluEmitter *emitter = &self->emitter;
    facts_of(self, value)->flow = TLU_FLOW_LIVE;
    facts_of(self, value)->is_visited = true;
    facts_of(self, value)->is_anchor = is_anchor;
    emitter->sources[value->id] = source ? with_known_shape(self, value, source) : NULL;
    if (source && is_anchor && !tlu_assume_source(self, value, error))
        return false;
    if (source && !value->is_inner) // so that `run` can give it
        tlu_emit_tensor(emitter, value);
    return true;
}

// Whether an integer that the model's own node computes is worth making a source. A sum that was
// too wide for its type is not, and nor is the arithmetic after it, until something clamps.
static bool is_fit_source(const TluPartition *self, const TluValue *value) {
    const TluNode *node = value->producer;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return tlu_node_is_quantizer(node) || tlu_cuts_has(self->cuts, value);
    return !node || !node->op || node->op->role < TLU_ROLE_CONV || tlu_type_bits(value->type) < 32;
}

// For a value that the model's own node computes. If it is an integer it still gets a source, since
// its type or a clamp bounds it.
static bool set_untabled(TluPartition *self, TluValue *value, TluFlow flow, GError **error) {
    const TluEmitter *emitter = &self->emitter;
    if (value->is_shape_believed)
        emitter->tensors[value->id] = tlu_emit_assume(emitter, tlu_emit_tensor(emitter, value),
                                                      TLU_ASSUME_SHAPE, value->name, NULL);
    facts_of(self, value)->flow = flow;
    facts_of(self, value)->is_visited = true;
    tlu_assume_bounds(self, value);
    if (!value->is_one_hot && (!tlu_type_is_integer(value->type) || !is_fit_source(self, value)))
        return true;
    tlu_cuts_add(self->cuts, value);
    TluNetNode *tensor = tlu_emit_tensor(emitter, value);
    TluNetNode *x = value->is_one_hot
                        ? tlu_emit_enter(emitter, tensor, tlu_bounds_between(emitter->arena, 0, 1))
                        : tlu_emit_untabled(self, value, tensor);
    if (value->is_mask && !tlu_assumed_has(self->assumed, value))
        x = tlu_limit_mask(self, value, x);
    if (!set_source(self, value, tlu_source_new(emitter, x, value), true, error))
        return false;
    const TluSource *source = emitter->sources[value->id];
    if (value->producer && source && tlu_source_reach(source) >= TLU_MAX_INTEGER) {
        facts_of(self, value)->flow = flow;
        self->emitter.sources[value->id] = NULL;
    }
    return true;
}

bool tlu_node_is_dynamic(const TluNode *node) {
    return node && node->op && node->op->role == TLU_ROLE_DYNAMIC;
}

// Dynamic quantization rules out every layer in the same way, so only the first is listed.
static bool is_said_already(TluPartition *self, const TluNode *node) {
    for (uint32_t i = 0; i < node->input_count && node->refusal; i++)
        if (node->inputs[i] && tlu_node_is_dynamic(node->inputs[i]->producer))
            return true;
    bool is_repeat = tlu_node_is_dynamic(node) && self->has_said_dynamic;
    self->has_said_dynamic |= tlu_node_is_dynamic(node);
    return is_repeat;
}

// Leaves the node to the model. It is listed as skipped or as an edge, unless `reason` is NULL
// because the cause lies in an earlier node.
static bool lose_node(TluPartition *self, const TluNode *node, const char *reason, GError **error) {
    TluPlan *plan = self->plan;
    bool is_tail =
        self->is_tail[node->id] && !tlu_is_ezkl(&plan->settings) && // it proves a tail too
        (node->op->kind == TLU_OP_OPAQUE || !tlu_type_is_integer(node->outputs[0]->type));
    facts_of(self, node->outputs[0])->is_skipped = reason && !is_tail;
    if (reason && !is_said_already(self, node))
        tlu_plan_remark(plan, is_tail ? plan->edges : plan->skipped, node->name, reason);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !set_untabled(self, node->outputs[i], TLU_FLOW_LOST, error))
            return false;
    return true;
}

// Fails unless the sum can be the node's output, in its own register or in one that the user
// allows.
static bool admit_sum(const TluPartition *self, const TluNode *node, const TluSource *sum,
                      GError **error) {
    bool is_widened = tlu_check_sum_register(self, node, sum);
    return (is_widened && tlu_field_is(sum->scale, 1) && tlu_field_is(sum->offset, 0)) ||
           tlu_accumulator_check(sum, node, error);
}

// The sum that an elementwise node makes, if that is to be a source of its own.
static const TluSource *find_sum(TluPartition *self, const TluNode *node) {
    const TluValue *output = node->outputs[0];
    bool is_join = tlu_cuts_is_join(self->cuts, node);
    const TluSource *sum = (is_join ? tlu_source_sum : tlu_source_biased)(&self->emitter, node);
    if (!sum || !admit_sum(self, node, sum, NULL))
        return NULL;
    // Inside a site, a bias would be added in the node's own type.
    if (!is_join && !tlu_source_fits(sum, output->type))
        self->is_stale |= tlu_cuts_add(self->cuts, output);
    return is_join || tlu_cuts_has(self->cuts, output) ? sum : NULL;
}

// In fixed point, a normalizer's subnet gives the very integers that its result enters as.
static const TluSource *enter_subnet(const TluPartition *self, const TluNode *node) {
    const TluSource *y = self->emitter.sources[node->inputs[0]->id];
    return y && facts_of(self, node->inputs[0])->ends_site &&
                   tlu_field_equal(y->scale, node->outputs[0]->held_scale)
               ? tlu_source_new(&self->emitter, y->x, node->outputs[0])
               : NULL;
}

static bool visit_live(TluPartition *self, const TluNode *node, GError **error) {
    TluValue *output = node->outputs[0];
    if (tlu_rescale_ends_at(self, node))
        self->is_stale |= tlu_cuts_add(self->cuts, output);
    const TluSource *source =
        node->op == &TLU_ENTER ? enter_subnet(self, node) : find_sum(self, node);
    facts_of(self, output)->flow = TLU_FLOW_LIVE;
    if (!source && !tlu_positional_adopt(self, node, error))
        return false;
    source = source ? source : self->emitter.sources[output->id];
    if (source)
        return set_source(self, output, source, true, error);
    if (!tlu_cuts_has(self->cuts, output)) {
        source = self->emitter.sources[node->inputs[0]->id];
        return set_source(self, output, tlu_source_view(&self->emitter, node, source), false,
                          error);
    }
    return tlu_trace_quotient(self, output, &source, error) &&
           set_source(self, output, source, true, error);
}

static void list_edge(const TluPartition *self, const TluNode *node, const char *what,
                      const TluValue *tensor) {
    tlu_plan_remark(self->plan, self->plan->edges, node->name,
                    tlu_arena_printf(self->emitter.arena, "it runs in floating point %s '%s'", what,
                                     tensor->name));
}

static bool visit_elementwise(TluPartition *self, const TluNode *node, GError **error) {
    Flows flows = operand_flows(self, node);
    const TluValue *edge = flows.of[TLU_FLOW_EDGE];
    if (flows.of[TLU_FLOW_LOST] || (!edge && !flows.of[TLU_FLOW_LIVE]))
        return lose_node(self, node, NULL, error);
    if (!edge)
        return visit_live(self, node, error);
    if (flows.of[TLU_FLOW_LIVE]) {
        g_autoptr(GError) reason = NULL;
        tlu_refuse_floats(edge, &reason);
        return lose_node(self, node, reason->message, error);
    }
    if (tlu_node_is_quantizer(node))
        list_edge(self, node,
                  node->origin && node->origin->op->kind == TLU_OP_LINEAR
                      ? "before the network, and takes whole numbers from the input"
                      : "before the network, and quantizes the input",
                  facts_of(self, edge)->input ? facts_of(self, edge)->input : edge);
    return set_untabled(self, node->outputs[0], TLU_FLOW_EDGE, error);
}

static bool visit_layout(TluPartition *self, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &self->emitter;
    TluValue *input = node->inputs[0];
    for (uint32_t i = 0; i < node->output_count; i++) {
        TluValue *output = node->outputs[i];
        if (!output || !output->layout)
            continue;
        const TluSource *source; // a constant has one too, as an embedding does
        if (!tlu_source_of(emitter, input, TLU_ALL_AXES, &source, error))
            return false;
        source = tlu_source_move(emitter, output, source);
        TluFlow flow = source ? TLU_FLOW_LIVE : facts_of(self, input)->flow;
        if (!(flow == TLU_FLOW_LIVE ? set_source(self, output, source, true, error)
                                    : set_untabled(self, output, flow, error)))
            return false;
    }
    return true;
}

static bool visit_concat(TluPartition *self, const TluNode *node, GError **error) {
    const TluEmitter *emitter = &self->emitter;
    Flows flows = operand_flows(self, node);
    if (!flows.of[TLU_FLOW_LIVE])
        return set_untabled(self, node->outputs[0],
                            flows.of[TLU_FLOW_LOST] ? TLU_FLOW_LOST : TLU_FLOW_EDGE, error);
    g_autofree const TluSource **inputs = g_new0(const TluSource *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        if (!tlu_source_of(emitter, node->inputs[k], 0, &inputs[k], error))
            return false;
    return set_source(self, node->outputs[0], tlu_source_concat(emitter, node, inputs), true,
                      error);
}

// Whether a product has float weights. That is then the reason to give for skipping it.
static bool has_float_weights(const TluPartition *self, const TluNode *node) {
    for (uint32_t k = 0; node->op->role < TLU_ROLE_SUM && k < 2; k++) {
        TluQuantized weights;
        if (node->inputs[k]->is_constant &&
            tlu_quantized_constant(&self->emitter, node->inputs[k], &weights, NULL) &&
            !weights.integers)
            return true;
    }
    return false;
}

static bool check_not_lost(const TluPartition *self, const TluValue *input, GError **error) {
    return facts_of(self, input)->flow != TLU_FLOW_LOST ||
           tlu_unsupported(error,
                           "its input '%s' comes from a skipped node, with no quantizer between",
                           input->name);
}

static bool visit_linear(TluPartition *self, const TluNode *node, GError **error) {
    const TluValue *lost = operand_flows(self, node).of[TLU_FLOW_LOST];
    if (lost && !has_float_weights(self, node))
        return check_not_lost(self, lost, error);
    const TluSource *source =
        (node->op->role < TLU_ROLE_SUM ? tlu_source_product : tlu_source_pool)(&self->emitter, node,
                                                                               error);
    source = source ? tlu_envelope_narrow(self, node->outputs[0], source) : NULL;
    bool chooses = node->op->role == TLU_ROLE_MAX || node->op->role == TLU_ROLE_MIN;
    return source && (chooses || admit_sum(self, node, source, error)) &&
           set_source(self, node->outputs[0], source, true, error);
}

static bool is_idle(const TluPartition *self, const TluNode *node, const TluSource *operand) {
    const TluGuard *guard = node->guard;
    if (node->stage)
        return node->stage->only_wraps && operand && !facts_of(self, node->outputs[0])->can_wrap;
    return guard && operand && tlu_field_fold(fmin, operand->bounds.lo) >= guard->lo &&
           tlu_field_fold(fmax, operand->bounds.hi) <= guard->hi;
}

static bool visit_exact(TluPartition *self, const TluNode *node, GError **error) {
    if (operand_flows(self, node).of[TLU_FLOW_LOST])
        return lose_node(self, node, NULL, error);
    const TluSource *source = self->emitter.sources[node->inputs[0]->id];
    if (node->op == &TLU_WITHIN)
        source = tlu_stage_assume(self, node, error);
    else if (node->op == &TLU_CACHED || node->op == &TLU_LENGTH)
        source = tlu_limit_node(self, node, error);
    else if (!is_idle(self, node, source))
        source = tlu_source_exact(&self->emitter, node, error);
    return source && set_source(self, node->outputs[0], source, true, error);
}

static bool dispatch(TluPartition *self, const TluNode *node, GError **error) {
    if (node->refusal)
        return tlu_unsupported(error, "%s", node->refusal);
    if (!tlu_unranked_check(self, node, error))
        return false;
    switch (node->op->kind) {
    case TLU_OP_ELEMENTWISE: return visit_elementwise(self, node, error);
    case TLU_OP_LAYOUT: return visit_layout(self, node, error);
    case TLU_OP_CONCAT: return visit_concat(self, node, error);
    case TLU_OP_LINEAR: return visit_linear(self, node, error);
    case TLU_OP_EXACT: return visit_exact(self, node, error);
    default: return tlu_unsupported(error, "%s has no table", node->op_type);
    }
}

// Tries again at a node that `*failure` says is unsupported. A reason from the subnet replaces
// that.
static bool visit_subnet(TluPartition *self, const TluNode *node, GError **failure) {
    g_autoptr(GError) second = NULL;
    if ((*failure)->code != TLU_UNSUPPORTED || operand_flows(self, node).of[TLU_FLOW_LOST])
        return false;
    const TluSource *source = tlu_subnet_lower(self, node, &second);
    if (!source && !second)
        return false;
    g_clear_error(failure);
    return source ? set_source(self, node->outputs[0], source, true, failure)
                  : tlu_propagate(failure, g_steal_pointer(&second));
}

static bool visit(TluPartition *self, const TluNode *node, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (!tlu_stage_check_registers(self, node, error))
        return false;
    if (node->outputs[0]->is_constant && !node->refusal)
        return true;
    for (uint32_t k = node->input_count; k-- > 0;)
        if (node->inputs[k] && facts_of(self, node->inputs[k])->input)
            facts_of(self, node->outputs[0])->input = facts_of(self, node->inputs[k])->input;
    if ((dispatch(self, node, &failure) || visit_subnet(self, node, &failure)) &&
        tlu_net_bounds_extend(&self->emitter.bounds, &failure))
        return true;
    if (failure->code == TLU_UNSUPPORTED)
        return lose_node(self, node, failure->message, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return tlu_node_blame(node, error);
}

// The nodes that spell out a normalizer are put off until its last, and then have one fate.
static bool visit_spelt(TluPartition *self, const TluNode *node, const TluNormalizer *spelt,
                        GError **error) {
    g_autoptr(GError) failure = NULL;
    facts_of(self, node->outputs[0])->input = facts_of(self, spelt->x)->input;
    const TluSource *source =
        check_not_lost(self, spelt->x, &failure) ? tlu_subnet_lower(self, node, &failure) : NULL;
    if (source)
        return set_source(self, node->outputs[0], source, true, error);
    if (failure && failure->code != TLU_UNSUPPORTED)
        return tlu_propagate(error, g_steal_pointer(&failure)) || tlu_node_blame(node, error);
    for (int i = 0; i < spelt->part_count; i++)
        if (!facts_of(self, spelt->parts[i]->outputs[0])->is_visited &&
            !lose_node(self, spelt->parts[i], NULL, error))
            return false;
    return lose_node(self, node, failure ? failure->message : "it has no table", error);
}

static bool step(TluPartition *self, const TluNode *node, GError **error) {
    const TluDemand *demand = &self->demands[node->outputs[0]->id];
    TluNormalizer spelt;
    if (demand->is_part)
        return true;
    if (demand->tolerance > 0 && tlu_normalizer_of(self->emitter.graph, node, &spelt, NULL) &&
        spelt.part_count)
        return visit_spelt(self, node, &spelt, error);
    tlu_trace_count_paths(self, node);
    if (!visit(self, node, error))
        return false;
    tlu_rescale_follow(self, node);
    return true;
}

// Whether the value only holds an integer of the net in a float, as a QONNX quantizer's output
// does.
static bool is_quantizers_own(const TluValue *value) {
    return value->producer->op == &TLU_FROM_INTEGER &&
           (value->fixed || value->producer->inputs[0]->holder == value);
}

// Formats 1 and 2 took float inputs to hold whole numbers without being asked, so exports of such
// artifacts do not enforce that.
static bool add_input(TluPartition *self, TluValue *input, GError **error) {
    const TluEmitter *emitter = &self->emitter;
    const TluSettings *settings = &self->plan->settings;
    TluNetNode node = tlu_node_like(input, TLU_NET_INPUT);
    node.type = input->type;
    node.is_tensor = true;
    node.attributes = input->initial;
    node.attribute_count = input->initial != NULL;
    TluNetNode *tensor = tlu_net_add(emitter->net, node);
    g_ptr_array_add(emitter->net->inputs, tensor);
    if (input->is_one_hot ||
        (tlu_is_assumed_integer(input, settings) && !settings->guesses_dimensions))
        tensor = tlu_emit_assume(emitter, tensor,
                                 input->is_one_hot ? TLU_ASSUME_ONE_HOT : TLU_ASSUME_INTEGERS,
                                 input->name, NULL);
    emitter->tensors[input->id] = tensor;
    facts_of(self, input)->input = input;
    return set_untabled(self, input, TLU_FLOW_EDGE, error);
}

bool tlu_is_assumed_integer(const TluValue *input, const TluSettings *settings) {
    return input->integrality == TLU_BOUNDED_INPUT && tlu_type_is_float(input->type) &&
           !settings->fixed.is_on;
}

bool tlu_pass_run(TluPartition *self, GError **error) {
    const TluGraph *graph = self->emitter.graph;

    for (guint i = 0; i < graph->inputs->len; i++)
        if (!add_input(self, graph->inputs->pdata[i], error))
            return false;
    for (guint i = 0; i < graph->nodes->len; i++)
        if (!step(self, graph->nodes->pdata[i], error))
            return false;
    for (guint i = 0; i < graph->outputs->len; i++) {
        const TluValue *output = graph->outputs->pdata[i];
        if (tlu_type_is_float(output->type) && facts_of(self, output)->flow == TLU_FLOW_LIVE &&
            output->producer && !is_quantizers_own(output))
            list_edge(self, output->producer, "after the network, and gives the output", output);
    }
    return true;
}
