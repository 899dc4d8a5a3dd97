#include "src/bounds/stated.h"

#include "src/program/interval.h"

static TluInterval hull_of(TluBounds bounds) {
    return tlu_interval(tlu_field_fold(fmin, bounds.lo), tlu_field_fold(fmax, bounds.hi));
}

static TluInterval range_of(TluArena *arena, const TluNetNode *node, const TluInterval *known) {
    return node->tensor ? hull_of(tlu_tensor_bounds(arena, node->tensor, TLU_ALL_AXES))
                        : known[node->id];
}

// The values of a node that has one of the model's types, as far as its op tells.
static TluInterval follow(const TluNetNode *node, const TluInterval *known) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    bool moves = *tlu_net_op(node->op)->operands == 'S';
    TluInterval *in = tlu_new(arena, TluInterval, node->operand_count),
                all = tlu_interval(INFINITY, -INFINITY);
    for (uint32_t k = 0; (moves || node->program) && k < node->operand_count; k++) {
        in[k] = node->operands[k] ? range_of(arena, node->operands[k], known) : all;
        if (node->operands[k] && node->operands[k]->type == node->type)
            all = tlu_interval(fmin(all.lo, in[k].lo), fmax(all.hi, in[k].hi));
    }
    if (node->program)
        return tlu_interval_run(node->program, in, NULL,
                                tlu_new(arena, TluInterval, node->program->length));
    if (node->op != TLU_NET_ASSUME)
        return moves ? all : tlu_interval(-INFINITY, INFINITY);
    return node->variant == TLU_ASSUME_RANGE
               ? tlu_interval(fmax(in[0].lo, in[1].lo), fmin(in[0].hi, in[2].hi))
           : node->variant == TLU_ASSUME_ONE_HOT ? tlu_interval(0, 1)
                                                 : in[0];
}

// A value that leaves an integer type may wrap to any other.
static TluInterval within_type(TluInterval x, TluType type) {
    TluInterval all = tlu_interval(tlu_type_min(type), tlu_type_max(type));
    return !tlu_type_is_integer(type) || (x.lo <= x.hi && x.lo >= all.lo && x.hi <= all.hi) ? x
                                                                                            : all;
}

static bool covers(const TluNetBounds *bounds, const TluNetNode *enter, TluInterval x) {
    TluBounds stated = tlu_net_bounds_of(bounds, enter, 0);
    return tlu_field_fold(fmax, stated.lo) <= fmax(ceil(x.lo), -TLU_MAX_INTEGER) &&
           tlu_field_fold(fmin, stated.hi) >= fmin(floor(x.hi), TLU_MAX_INTEGER);
}

static bool passes_on(const TluNetNode *node) {
    return node->op == TLU_NET_ENTER ||
           (node->op == TLU_NET_ASSUME && node->variant != TLU_ASSUME_ONE_HOT);
}

static bool is_listed(const TluPlan *plan, const TluNetNode *assume) {
    bool is_named = false;
    for (guint i = 0; i < plan->premises->len && !plan->settings.assumption_count; i++)
        is_named |= g_str_equal(g_array_index(plan->premises, TluRemark, i).node, assume->name);
    return plan->premises->len &&
           (assume->variant != TLU_ASSUME_RANGE || plan->settings.assumption_count || is_named);
}

void tlu_net_check_statements(const TluNetBounds *bounds, GPtrArray *faults, GPtrArray *stated) {
    const TluNet *net = bounds->net;
    TluInterval *known = tlu_new(bounds->arena, TluInterval, net->nodes->len);
    const TluNetNode **roots = tlu_new(bounds->arena, const TluNetNode *, net->nodes->len);
    for (guint i = 0; i < net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(net, i), *x = tlu_net_operand(node, 0);
        const char *fault = NULL;
        roots[i] = passes_on(node) ? roots[x->id] : node;
        known[i] = node->type == TLU_INTEGER ? tlu_interval(-INFINITY, INFINITY)
                                             : within_type(follow(node, known), node->type);
        if (node->op == TLU_NET_ASSUME && !is_listed(bounds->plan, node))
            fault = "makes an assumption that the verdict does not list";
        if (node->op == TLU_NET_MATMUL && node->variant == TLU_MATMUL_ONE_HOT &&
            roots[x->id]->op != TLU_NET_ASSUME)
            fault = "takes an operand to be one-hot, which nothing assumes";
        bool is_stated =
            node->op == TLU_NET_ENTER && !covers(bounds, node, range_of(bounds->arena, x, known));
        if (is_stated && roots[i]->op == TLU_NET_INPUT)
            fault = "leaves out some values that this input can have";
        if (fault)
            g_ptr_array_add(faults, g_strdup_printf("tensor '%s': the net %s", node->name, fault));
        else if (is_stated)
            g_ptr_array_add(stated, g_strdup(node->name));
    }
}
