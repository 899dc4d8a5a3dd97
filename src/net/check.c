#include "src/net/check.h"

#include <float.h>
#include <string.h>

#include "src/net/op.h"

static uint32_t count_words(const char *first, const char *end) {
    uint32_t count = first != end;
    for (; first != end; first++)
        count += *first == ' ';
    return count;
}

static bool check_attributes(const TluNetNode *node, const TluNetOpRow *row, GError **error) {
    const char *names = row->attributes ? row->attributes : "", *end = strchr(names, '\0');
    const char *bar = strchr(names, '|'), *variants = row->variants ? row->variants : "none";
    uint32_t fixed = count_words(names, bar ? bar : end),
             each = bar ? count_words(bar + 1, end) : 0;
    uint32_t count = node->attribute_count;
    if (node->variant >= count_words(variants, strchr(variants, '\0')))
        return tlu_bad_input(error, "its op has no variant %u", node->variant);
    return count == fixed || (each && count > fixed && (count - fixed) % each == 0) ||
           tlu_bad_input(error, "its op cannot have %u attributes", count);
}

static bool is_as_lettered(const TluNetNode *node, const TluNetNode *operand, char letter) {
    if (!operand)
        return g_ascii_islower(letter);
    switch (g_ascii_toupper(letter)) {
    case 'I': return operand->type == TLU_INTEGER;
    case 'M': return operand->type != TLU_INTEGER;
    case 'C': return operand->op == TLU_NET_CONSTANT;
    case 'S': return operand->type == node->type;
    default: return letter == 'a';
    }
}

static bool check_operands(const TluNetNode *node, const char *letters, GError **error) {
    uint32_t count = (uint32_t)strcspn(letters, "*");
    for (uint32_t k = 0; k < MAX(count, node->operand_count); k++) {
        const TluNetNode *operand = tlu_net_operand(node, k);
        if (operand && operand->id >= node->id)
            return tlu_bad_input(error, "operand %u does not come before it", k);
        if (!is_as_lettered(node, operand,
                            letters[letters[count] ? MIN(k, count - 1) : MIN(k, count)]))
            return tlu_bad_input(error, "operand %u is missing, or of the wrong kind", k);
    }
    return true;
}

static bool check_type(const TluNetNode *node, const TluNetOpRow *row, GError **error) {
    bool is_either =
        *row->operands == 'S' || node->op == TLU_NET_CONSTANT || node->op == TLU_NET_COMPUTE;
    bool is_integer = node->type == TLU_INTEGER;
    bool is_spelt = node->op == TLU_NET_OPAQUE || (node->op == TLU_NET_COMPUTE && !is_integer);
    return ((is_either || is_integer == (row->bound != NULL)) &&
            (node->op == TLU_NET_CONSTANT || !node->tensor) &&
            (node->op == TLU_NET_COMPUTE || !node->program) &&
            (!node->spelling || (is_spelt && node->spelling->inputs <= node->operand_count))) ||
           tlu_bad_input(error, "its type or its parts do not go with its op");
}

static bool check_axes(const TluNet *net, const TluNetNode *node, GError **error) {
    const TluShape *shape = &node->shape;
    bool fits = shape->rank >= TLU_UNKNOWN && shape->rank <= TLU_MAX_RANK;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = shape->dims[axis] >= TLU_UNKNOWN;
    int factors = node->batching ? node->batching->count : 0;
    for (int i = 0; fits && i < factors; i++) {
        const TluFreeFactor *it = &node->batching->at[i];
        fits = factors <= TLU_MAX_RANK && it->axis >= 0 && it->axis < shape->rank &&
               it->inner >= 0 && it->symbols &&
               64U - (guint)__builtin_clzll(it->symbols) <= net->symbols->len &&
               !__builtin_mul_overflow(
                   it->inner,
                   g_array_index(net->symbols, TluNetSymbol, __builtin_ctzll(it->symbols)).extent,
                   &(int64_t){0});
    }
    return fits || tlu_bad_input(error, "its shape or its batch axes make no sense");
}

// What is unknown on either side agrees with anything.
static bool check_shape(const TluNetNode *node, GError **error) {
    TluShape shape = node->shape;
    if (!tlu_net_op(node->op)->shape(node, &shape, error))
        return false;
    bool is_same_rank = shape.rank == node->shape.rank || MIN(shape.rank, node->shape.rank) < 0;
    return (is_same_rank && tlu_shape_may_fit(&shape, &node->shape) &&
            tlu_shape_may_fit(&node->shape, &shape)) ||
           tlu_bad_input(error, "its shape is %s, but its op gives %s",
                         tlu_shape_text(&node->shape).text, tlu_shape_text(&shape).text);
}

static bool check_label(const TluLabel *label, GError **error) {
    return !label || (label->op && label->scale >= 0 && label->scale <= DBL_MAX_EXP) ||
           tlu_bad_input(error, "its label has no op, or a scale that makes no sense");
}

static bool check_site(const TluNetNode *node, const TluPlan *plan, GError **error) {
    size_t number = (size_t)node->attributes[0];
    const TluSite *site = number < plan->sites->len ? tlu_plan_site(plan, number) : NULL;
    return tlu_attributes_check(site && site->program.inputs == node->operand_count &&
                                    node->operands[node->operand_count - 1] &&
                                    tlu_shape_may_fit(&site->cell_shape, &node->shape),
                                error);
}

static bool check_node(const TluNet *net, const TluNetNode *node, const TluPlan *plan,
                       GError **error) {
    if (node->op >= TLU_NET_OPS)
        return tlu_bad_input(error, "node %%%u of the net has the unknown op %u", node->id,
                             node->op);
    const TluNetOpRow *row = tlu_net_op(node->op);
    if (check_operands(node, row->operands, error) && check_attributes(node, row, error) &&
        check_label(node->label, error) && check_type(node, row, error) &&
        check_axes(net, node, error) && check_shape(node, error) &&
        (node->op != TLU_NET_SITE || check_site(node, plan, error)))
        return true;
    return tlu_blame(error, "node %%%u of the net (%s, for '%s'): ", node->id, row->name,
                     node->name);
}

static bool check_interface(const TluNet *net, GError **error) {
    bool fits = true;
    guint inputs = 0;
    for (guint i = 0; i < net->nodes->len; i++)
        if (tlu_net_node(net, i)->op == TLU_NET_INPUT)
            fits &=
                inputs < net->inputs->len && net->inputs->pdata[inputs++] == tlu_net_node(net, i);
    for (guint i = 0; i < net->outputs->len; i++)
        fits &= ((TluNetNode *)net->outputs->pdata[i])->is_tensor;
    for (guint i = 0; i < net->symbols->len; i++) {
        TluNetSymbol it = g_array_index(net->symbols, TluNetSymbol, i);
        fits &= it.input < inputs && it.axis >= 0 && it.extent >= 0 &&
                it.axis < ((TluNetNode *)net->inputs->pdata[it.input])->shape.rank;
    }
    return (fits && inputs == net->inputs->len) ||
           tlu_bad_input(error, "the net's inputs, outputs or symbols are not among its nodes");
}

// Every site of the plan is used once, so that none is verified on domains that nothing derives.
bool tlu_net_check(const TluNet *net, const TluPlan *plan, GError **error) {
    g_autofree uint32_t *uses = g_new0(uint32_t, plan->sites->len + 1);
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i);
        if (!check_node(net, node, plan, error))
            return false;
        uses[node->op == TLU_NET_SITE ? node->attributes[0] : plan->sites->len]++;
    }
    for (guint i = 0; i < plan->sites->len; i++)
        if (uses[i] != 1)
            return tlu_bad_input(error, "the net uses site '%s' %u times",
                                 tlu_plan_site(plan, i)->name, uses[i]);
    for (guint i = 0; i < net->hazards->len; i++) {
        TluHazard it = g_array_index(net->hazards, TluHazard, i);
        if (it.risk >= plan->risks->len || !(it.lo <= it.hi))
            return tlu_bad_input(error, "a hazard of the net has no risk, or no values");
    }
    return check_interface(net, error);
}
