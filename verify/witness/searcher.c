#include "verify/witness/searcher.h"

const TluSearcher *tlu_searcher_new(TluArena *arena, const TluProblem *problem, GError **error) {
    TluExecution execution = problem->execution;
    TluSearcher self = {*problem, execution.net, tlu_executor_new(arena, &execution, error),
                        .bounds = tlu_net_bounds_start(arena, execution.net, execution.plan, true)};
    bool compares = false;
    for (uint32_t i = 0; i < problem->goal_count; i++)
        compares |= problem->goals[i].compares;
    execution.is_tabled = tlu_new(arena, bool, execution.plan->sites->len);
    bool is_done = self.executor && tlu_net_bounds_extend(&self.bounds, error) &&
                   (!compares || (self.untabled = tlu_executor_new(arena, &execution, error))) &&
                   (self.spaces = tlu_input_spaces(arena, self.executor, error)) &&
                   (self.backward = tlu_backward_new(arena, self.executor, error));
    return is_done ? tlu_arena_copy(arena, &self, 1, sizeof self) : NULL;
}

static const TluTensor **start_values(const TluSearcher *self, TluArena *arena,
                                      const TluTensor *const *inputs) {
    const TluTensor **values = tlu_new(arena, const TluTensor *, self->net->nodes->len);
    for (guint i = 0; i < self->net->inputs->len; i++)
        values[self->spaces[i].node->id] = inputs[i];
    return values;
}

// A run checks only what enters a site. This checks every integer.
static TluOutlier find_stray(const TluSearcher *self, const TluTensor *const *values) {
    for (guint id = 0; id < self->net->nodes->len; id++) {
        const TluNetNode *node = tlu_net_node(self->net, id);
        if (!values[id] || node->type != TLU_INTEGER || node->tensor)
            continue;
        g_autoptr(TluArena) arena = tlu_arena_new();
        TluBounds bounds = tlu_net_bounds_of(&self->bounds, node, 0);
        const TluTensor *parts[] = {values[id], bounds.lo, bounds.hi};
        TluField nothing = {TLU_FLOAT64, node->shape, .count = values[id]->count};
        for (TluBlocks *it = tlu_blocks_new(arena, parts, 3, &nothing, 0, nothing.count);
             tlu_blocks_next(it);)
            for (int64_t i = 0; i < it->count; i++)
                if (it->in[0][i] < it->in[1][i] || it->in[0][i] > it->in[2][i])
                    return (TluOutlier){node,         0,           it->first + i, it->in[0][i],
                                        it->in[1][i], it->in[2][i]};
    }
    return (TluOutlier){0};
}

// A run that stops leaves the node at which it did so as the first with no value.
static bool stops_at_assumption(const TluSearcher *self, const bool *is_needed,
                                const TluTensor *const *values) {
    for (guint i = 0; i < self->net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(self->net, i);
        if (!values[i] && (!is_needed || is_needed[i]) && tlu_executor_has(self->executor, node))
            return node->op == TLU_NET_ASSUME || node->op == TLU_NET_ENTER;
    }
    return false;
}

const TluTensor **tlu_searcher_run(const TluSearcher *self, TluArena *arena, const bool *is_needed,
                                   const TluTensor *const *inputs, GError **error) {
    const TluTensor **values = start_values(self, arena, inputs);
    GArray *outliers = tlu_arena_array(arena, sizeof(TluOutlier));
    g_autoptr(GError) failure = NULL;
    if (!tlu_executor_trace(self->executor, arena, is_needed, values, outliers, &failure) &&
        failure->code == TLU_SYSTEM) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    TluOutlier stray = outliers->len ? g_array_index(outliers, TluOutlier, 0)
                       : is_needed   ? (TluOutlier){0}
                                     : find_stray(self, values);
    bool breaks_range = stray.node && stray.node->op == TLU_NET_ASSUME;
    if (stray.node && !breaks_range && !self->problem.execution.has_escapes)
        return tlu_error_set(
            error, TLU_SYSTEM,
            "an input takes an integer at '%s' to %.0f, outside its proved domain %.0f..%.0f; unless `tluforge verify --model` finds the artifact to be wrong, this is a fault in tluforge",
            stray.node->name, stray.value, stray.lo, stray.hi);
    if ((breaks_range && !self->problem.leaves_ranges) ||
        (failure && stops_at_assumption(self, is_needed, values)))
        memset(values, 0, self->net->nodes->len * sizeof *values);
    return values;
}

const TluTensor *tlu_searcher_run_untabled(const TluSearcher *self, TluArena *arena,
                                           const TluNetNode *node, const TluTensor *const *inputs) {
    const TluTensor **values = start_values(self, arena, inputs);
    g_autofree bool *is_needed = tlu_net_needed(self->net, (TluNetNode **)&node, 1);
    tlu_executor_trace(self->untabled, arena, is_needed, values,
                       tlu_arena_array(arena, sizeof(TluOutlier)), NULL);
    return values[node->id];
}
