#include "src/lower/quotient.h"

#include <math.h>

#include "src/lower/subnet/arithmetic.h"
#include "src/lower/trace.h"
#include "src/ops/operand.h"

enum { MAX_STEPS = 8 }; // from the variance to its root

static bool is_named(const TluNode *node, const char *name) {
    return node && node->op && !node->refusal && g_str_has_suffix(node->op->name, name);
}

static bool is_variance(const TluValue *value) {
    for (int i = 0; i < MAX_STEPS && tlu_node_is(value->producer, TLU_OP_ELEMENTWISE); i++) {
        const TluNode *node = value->producer;
        value = node->inputs[node->inputs[0]->is_constant && node->input_count > 1];
    }
    return is_named(value->producer, "ReduceMean");
}

// Whether the source's tensor has the sign of x - zero.
static bool is_plain(const TluSource *source) {
    return source && source->slack == 0 && tlu_field_is(source->offset, 0) &&
           tlu_field_fold(fmin, source->scale) > 0;
}

// Sets the sources of the dividend and of the variance, if the quantizer has such a quotient.
static bool find_operands(const TluEmitter *emitter, const TluNode *quantizer,
                          const TluSource **operands) {
    const TluNode *quotient = quantizer->inputs[0]->producer;
    if (!emitter->graph->takes_subnets || !is_named(quantizer, "QuantizeLinear") ||
        !tlu_node_is_quantizer(quantizer) || !(tlu_constant_number(quantizer->inputs[1]) > 0) ||
        !is_named(quotient, "Div") || !is_named(quotient->inputs[1]->producer, "Sqrt"))
        return false;
    const TluValue *variance = quotient->inputs[1]->producer->inputs[0];
    operands[0] = emitter->sources[quotient->inputs[0]->id];
    operands[1] = emitter->sources[variance->id];
    return is_plain(operands[0]) && is_plain(operands[1]) && is_variance(variance) &&
           tlu_field_fold(
               fmin, tlu_bounds_less(emitter->arena, operands[1]->bounds, operands[1]->zero).lo) ==
               0;
}

static void remark(TluPlan *plan, const TluNode *quotient) {
    static const char PREMISE[] =
        "Where a norm divides 0 by a variance that was quantized to 0, the next quantizer gives its lowest integer, as onnxruntime's does on x86.";
    if (tlu_plan_premise(plan, quotient->name, PREMISE))
        tlu_plan_remark(
            plan, plan->warnings, quotient->name,
            "its divisor can be quantized to 0, and its result then saturates; export the norms as LayerNormalization, at opset 17 or later, before you quantize");
}

bool tlu_trace_quotient(TluPartition *partition, TluValue *result, const TluSource **source,
                        GError **error) {
    const TluEmitter *emitter = &partition->emitter;
    const TluSource *operands[2];
    if (!find_operands(emitter, result->producer, operands))
        return tlu_trace(partition, result, source, error);
    const TluValue *quotient = result->producer->inputs[0];
    double *least = &partition->facts[quotient->id].least_divisor;
    *least = tlu_power_below(sqrt(tlu_field_fold(fmin, operands[1]->scale)));
    bool is_traced = tlu_trace(partition, result, source, error);
    *least = 0;
    if (!is_traced || (*source)->x->op != TLU_NET_SITE)
        return is_traced;
    TluComputation it = tlu_compute_start(emitter);
    TluRef own = tlu_compute_take(&it, (*source)->x), centred[2];
    for (int k = 0; k < 2; k++)
        centred[k] = tlu_compute_take(
            &it, tlu_emit_offset(emitter, operands[k]->x, TLU_ADD_MINUS, operands[k]->zero));
    TluRef is_up = tlu_emit2(it.builder, TLU_LESS, tlu_emit_literal(it.builder, 0), centred[0]);
    TluRef lowest = tlu_emit_literal(it.builder, tlu_type_min(result->type));
    TluRef end = tlu_emit_select(it.builder, is_up,
                                 tlu_emit_literal(it.builder, tlu_type_max(result->type)), lowest);
    TluNetNode *x =
        tlu_compute_finish(&it, result, tlu_emit_select(it.builder, centred[1], own, end));
    *source = tlu_source_with(emitter, *source, x);
    remark(partition->plan, quotient->producer);
    return true;
}
