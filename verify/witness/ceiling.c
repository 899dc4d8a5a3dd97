#include "verify/witness/ceiling.h"

#include "verify/witness/adjoint.h"

// NULL unless just one of the node's operands varies.
static const TluNetNode *only_source(const TluSearcher *searcher, const TluNetNode *node) {
    const TluNetNode *found = NULL;
    for (uint32_t k = 0; k < node->operand_count; k++) {
        const TluNetNode *it = node->operands[k];
        if (it && !it->tensor && (found || !tlu_backward_varies(searcher->backward, it)))
            return NULL;
        found = it && !it->tensor ? it : found;
    }
    return found;
}

// A program that only watches the net follows its operand closely. Any other may turn.
static bool is_monotone_step(const TluNetNode *node) {
    return node->op == TLU_NET_LEAVE || node->op == TLU_NET_ADD || node->op == TLU_NET_RESHAPE ||
           node->op == TLU_NET_TRANSPOSE || node->op == TLU_NET_BROADCAST ||
           (node->op == TLU_NET_COMPUTE && node->type == TLU_FLOAT64 && !node->spelling &&
            !node->is_tensor);
}

// The node from which the goal's own follows element by element. Those between are marked.
static const TluNetNode *find_source(const TluSearcher *searcher, const TluGoal *goal,
                                     bool *is_between) {
    const TluNetNode *node = tlu_net_node(searcher->net, goal->node), *source;
    for (; is_monotone_step(node) && (source = only_source(searcher, node)); node = source)
        if (is_between)
            is_between[node->id] = true;
    return node;
}

// `ends` are the least and the greatest values of the source, or NULL if they are not known.
static const TluField *score_ends(const TluSearcher *searcher, TluArena *arena, const TluGoal *goal,
                                  const TluTensor *const *ends, GError **error) {
    guint count = searcher->net->nodes->len;
    bool *is_between = tlu_new(arena, bool, count);
    const TluNetNode *source = find_source(searcher, goal, is_between);
    const TluTensor *results[2] = {NULL};
    for (int end = 0; ends && end < 2; end++) {
        const TluTensor **values = tlu_new(arena, const TluTensor *, count);
        values[source->id] = tlu_tensor_expand(arena, ends[end], &source->shape);
        if (tlu_arena_check(arena, NULL))
            tlu_executor_trace(searcher->executor, arena, is_between, values,
                               tlu_arena_array(arena, sizeof(TluOutlier)), NULL);
        results[end] = values[goal->node];
    }
    if (!results[0] || !results[1])
        return tlu_field_scalar(arena, tlu_goal_score(goal, -INFINITY, INFINITY));
    TluField *scores = tlu_tensor_new(arena, TLU_FLOAT64, &results[0]->shape);
    for (TluBlocks *it = tlu_blocks_new(arena, results, 2, scores, 0, scores->count);
         tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++) {
            double a = it->in[0][i], b = it->in[1][i];
            it->out[i] = isnan(a + b) ? tlu_goal_score(goal, -INFINITY, INFINITY)
                                      : tlu_goal_score(goal, MIN(a, b), MAX(a, b));
        }
    return tlu_arena_check(arena, error) ? scores : NULL;
}

const TluField *tlu_proved_ceiling(const TluSearcher *searcher, TluArena *arena,
                                   const TluGoal *goal, GError **error) {
    const TluNetNode *source = find_source(searcher, goal, NULL);
    if (source->type != TLU_INTEGER || source->tensor)
        return score_ends(searcher, arena, goal, NULL, error);
    TluBounds bounds = tlu_net_bounds_of(&searcher->bounds, source, 0);
    const TluTensor *ends[] = {bounds.lo, bounds.hi};
    return score_ends(searcher, arena, goal,
                      tlu_bounds_reach(bounds) < TLU_MAX_INTEGER ? ends : NULL, error);
}

bool tlu_is_on_first_layer(const TluSearcher *searcher, const TluGoal *goal) {
    const TluNetNode *node = find_source(searcher, goal, NULL);
    if (!tlu_goal_direction(goal) ||
        (node->op != TLU_NET_CONVOLUTION && node->op != TLU_NET_MATMUL))
        return false;
    while ((node = only_source(searcher, node)) && node->op != TLU_NET_INPUT)
        if (node->op == TLU_NET_GATHER ||
            (node->op >= TLU_NET_OPAQUE && node->op <= TLU_NET_REDUCE))
            return false;
    for (guint i = 0; i < searcher->net->inputs->len; i++)
        if (searcher->spaces[i].node == node)
            return searcher->spaces[i].kind <= TLU_WHOLE_INPUT;
    return false;
}

// The sums at the two opposite corners have the centre between them, and half the spread lies on
// either side of that.
const TluField *tlu_first_ceiling(const TluSearcher *searcher, TluArena *arena, const TluGoal *goal,
                                  const TluTensor *const *lowest, const TluTensor *const *highest,
                                  GError **error) {
    const TluNetNode *product = find_source(searcher, goal, NULL),
                     *x = only_source(searcher, product);
    g_autofree bool *is_needed = tlu_net_needed(searcher->net, (TluNetNode **)&product, 1);
    const TluTensor **low = tlu_searcher_run(searcher, arena, is_needed, lowest, error);
    const TluTensor **high =
        low ? tlu_searcher_run(searcher, arena, is_needed, highest, error) : NULL;
    if (!high || !low[product->id] || !high[product->id])
        return high ? tlu_proved_ceiling(searcher, arena, goal, error) : NULL;
    TluField *widths = tlu_tensor_new(arena, TLU_FLOAT64, &x->shape);
    const TluTensor *parts[] = {low[x->id], high[x->id], NULL}, *ends[2];
    for (TluBlocks *it = tlu_blocks_new(arena, parts, 2, widths, 0, widths->count);
         tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = fabs(it->in[1][i] - it->in[0][i]);
    parts[0] = low[product->id];
    parts[1] = high[product->id];
    if (!(parts[2] = tlu_product_spread(arena, product, widths, error)))
        return NULL;
    for (int end = 0; end < 2; end++) {
        TluField *sums = tlu_tensor_new(arena, TLU_FLOAT64, &product->shape);
        for (TluBlocks *it = tlu_blocks_new(arena, parts, 3, sums, 0, sums->count);
             tlu_blocks_next(it);)
            for (int64_t i = 0; i < it->count; i++)
                it->out[i] = (it->in[0][i] + it->in[1][i] + (end ? 1 : -1) * it->in[2][i]) / 2;
        ends[end] = sums;
    }
    return score_ends(searcher, arena, goal, ends, error);
}
