#include "src/lower/fixed/facts.h"

#include <math.h>

#include "src/ops/footprint.h"

static const TluFact NOTHING = {.lo = -INFINITY, .hi = INFINITY};

static bool changes_nothing(const TluNode *node) {
    return tlu_node_is_identity(node) ||
           (tlu_node_is(node, TLU_OP_ELEMENTWISE) && node->op->role == TLU_ROLE_CAST &&
            tlu_type_is_float(node->outputs[0]->type));
}

static const TluValue *original(const TluValue *value) {
    while (changes_nothing(value->producer))
        value = value->producer->inputs[0];
    return value;
}

// Some exporters write x - mean(x) twice: once for the variance, and once for the quotient.
static bool are_equal(const TluValue *a, const TluValue *b) {
    const TluNode *first = a->producer, *second = b->producer;
    return a == b || (tlu_node_is(first, TLU_OP_ELEMENTWISE) && first->op->primitive == TLU_SUB &&
                      second && second->op == first->op && first->inputs[0] == second->inputs[0] &&
                      first->inputs[1] == second->inputs[1]);
}

static TluFact with_trait(TluFact fact, TluTrait trait) {
    return (TluFact){trait, fact.of, fact.axes, fact.ratio, .lo = -INFINITY, .hi = INFINITY};
}

static TluFact of_reduction(TluGraph *graph, const TluNode *node, TluFact input) {
    TluRole role = node->op->role;
    TluFootprint footprint;
    if (!tlu_footprint_of(graph, node, &footprint, NULL) || !footprint.whole || footprint.taps < 0)
        return NOTHING;
    TluFact own = {.of = original(node->inputs[0]), .axes = footprint.axes, .ratio = 1},
            fact = NOTHING;
    if (role == TLU_ROLE_MAX)
        fact = with_trait(own, TLU_TRAIT_GREATEST);
    if (role == TLU_ROLE_SUM && input.trait == TLU_TRAIT_EXPONENTIAL) {
        fact = with_trait(own, TLU_TRAIT_NORM);
        fact.lo = input.axes && !(input.axes & ~footprint.axes) ? 1 : fact.lo;
    }
    if (role == TLU_ROLE_SUM && input.trait == TLU_TRAIT_MAGNITUDE) {
        fact = with_trait(input, TLU_TRAIT_NORM);
        fact.ratio = 1;
    }
    if (role <= TLU_ROLE_MEAN && input.trait == TLU_TRAIT_SQUARE) {
        fact = with_trait(input, TLU_TRAIT_SQUARED_NORM);
        fact.ratio = role == TLU_ROLE_MEAN ? sqrt((double)footprint.taps) : 1;
    }
    if (footprint.output.rank != node->inputs[0]->shape.rank) // it would not broadcast against x
        fact.trait = TLU_TRAIT_NONE;
    return fact;
}

// If the node raises its one variable operand to a fixed power, returns that power, and else NaN.
static double power_of(const TluNode *node) {
    TluPrimitive op = node->op->primitive;
    if (op == TLU_MUL && original(node->inputs[0]) == original(node->inputs[1]))
        return 2;
    if (g_str_equal(node->op->name, "Reciprocal") ||
        (op == TLU_DIV && tlu_constant_number(node->inputs[0]) == 1))
        return -1;
    return op == TLU_SQRT ? 0.5 : op == TLU_POW ? tlu_constant_number(node->inputs[1]) : NAN;
}

static bool never_decreases(const TluNode *node, uint32_t variable) {
    if (g_str_equal(node->op->name, "Clip"))
        return !tlu_node_input(node, 2) && !tlu_node_attribute(node, "max");
    return node->op->primitive == TLU_MAX ||
           (node->op->role == TLU_ROLE_ADD && node->input_count == 2 &&
            tlu_constant_number(node->inputs[!variable]) >= 0);
}

static TluFact of_function(const TluFact *facts, const TluNode *node) {
    uint32_t variable = node->inputs[0]->is_constant && tlu_node_input(node, 1);
    TluFact input = facts[node->inputs[variable]->id];
    double power = power_of(node);
    if (power == 2 || g_str_equal(node->op->name, "Abs"))
        return with_trait((TluFact){.of = original(node->inputs[0])},
                          power == 2 ? TLU_TRAIT_SQUARE : TLU_TRAIT_MAGNITUDE);
    if (node->op->primitive == TLU_EXP)
        return with_trait(input.trait == TLU_TRAIT_BELOW_GREATEST ? input : (TluFact){0},
                          TLU_TRAIT_EXPONENTIAL);
    if (input.trait == TLU_TRAIT_SQUARED_NORM && fabs(power) == 0.5)
        return with_trait(input, power > 0 ? TLU_TRAIT_NORM : TLU_TRAIT_INVERSE_NORM);
    if (input.trait == TLU_TRAIT_NORM && power == -1)
        return with_trait(input, TLU_TRAIT_INVERSE_NORM);
    bool is_norm = input.trait == TLU_TRAIT_SQUARED_NORM || input.trait == TLU_TRAIT_NORM;
    return is_norm && never_decreases(node, variable) ? with_trait(input, input.trait) : NOTHING;
}

// Whether operand k has this trait with respect to the other operand.
static bool relates(const TluFact *facts, const TluNode *node, uint32_t k, TluTrait trait) {
    const TluFact *fact = &facts[node->inputs[k]->id];
    return fact->trait == trait && are_equal(original(node->inputs[!k]), fact->of);
}

static TluFact of_elementwise(const TluFact *facts, const TluNode *node) {
    TluPrimitive op = node->op->primitive;
    if (changes_nothing(node))
        return with_trait(facts[node->inputs[0]->id], facts[node->inputs[0]->id].trait);
    if (op == TLU_SUB && relates(facts, node, 1, TLU_TRAIT_GREATEST)) {
        TluFact fact = with_trait(facts[node->inputs[1]->id], TLU_TRAIT_BELOW_GREATEST);
        fact.hi = 0;
        return fact;
    }
    for (uint32_t k = op == TLU_DIV; k < 2 && (op == TLU_MUL || op == TLU_DIV); k++)
        if (relates(facts, node, k, op == TLU_MUL ? TLU_TRAIT_INVERSE_NORM : TLU_TRAIT_NORM)) {
            double ratio = facts[node->inputs[k]->id].ratio;
            return (TluFact){.lo = -ratio, .hi = ratio, .is_quotient = true};
        }
    return of_function(facts, node);
}

static TluFact of_node(TluGraph *graph, const TluFact *facts, const TluNode *node) {
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return of_elementwise(facts, node);
    if (tlu_node_is(node, TLU_OP_LINEAR) && node->op->role >= TLU_ROLE_SUM)
        return of_reduction(graph, node, facts[node->inputs[0]->id]);
    bool spreads_norm = tlu_node_is(node, TLU_OP_LAYOUT) && g_str_equal(node->op->name, "Expand") &&
                        facts[node->inputs[0]->id].trait == TLU_TRAIT_NORM;
    return spreads_norm ? with_trait(facts[node->inputs[0]->id], TLU_TRAIT_NORM) : NOTHING;
}

TluFact *tlu_facts_find(TluGraph *graph) {
    TluFact *facts = g_new(TluFact, graph->values->len);
    for (guint i = 0; i < graph->values->len; i++)
        facts[i] = NOTHING;
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        if (!node->outputs[0]->is_constant && tlu_type_is_float(node->outputs[0]->type))
            facts[node->outputs[0]->id] = of_node(graph, facts, node);
    }
    return facts;
}
