#include "verify/witness/climb.h"

#include "verify/witness/aim.h"
#include "verify/witness/candidate.h"
#include "verify/witness/ceiling.h"

// Steps shrink from the first share of an input's range to the last.
#define FIRST_SHARE 0.5
#define LAST_SHARE 0.005
#define MOMENTUM 0.5

typedef struct {
    const TluSearcher *searcher;
    TluClimb climb;
    const TluGoal *goal;
    const TluNetNode *node;
    const bool *is_needed;
    GRand *random;
    TluCandidate *candidate;
    const TluField *ceiling;
    bool is_first_layer;
    int64_t element;  // that is being pushed, or -1
    double gain, gap; // toward an interval: what a step is scaled by, and the gap before it
    // The best so far.
    TluArena *arena;
    const TluTensor *const *inputs;
    double score;
} Climber;

static TluAim judge(const TluSearcher *searcher, TluArena *arena, const TluGoal *goal,
                    const TluTensor *const *inputs, const TluTensor *value,
                    const TluField *ceiling) {
    const TluTensor *exact =
        value && goal->compares
            ? tlu_searcher_run_untabled(searcher, arena, tlu_net_node(searcher->net, goal->node),
                                        inputs)
            : NULL;
    return exact                      ? tlu_aim_apart(value, exact)
           : value && !goal->compares ? tlu_aim_best(goal, value, ceiling)
                                      : (TluAim){.score = TLU_NO_SCORE};
}

// The search keeps to one element, since a change starts the climb anew. It follows one that is
// better only once its own has had time to rise.
static int64_t choose_element(Climber *self, const TluTensor *value, TluAim best, uint32_t step) {
    if (self->element < 0 && self->is_first_layer)
        return tlu_aim_best(&(TluGoal){.lo = INFINITY, INFINITY}, self->ceiling, NULL).element;
    if (self->element < 0)
        return tlu_aim_likeliest(self->goal, value, self->ceiling,
                                 self->climb.attempt ? self->random : NULL);
    return step < self->climb.steps / 3 ? self->element : best.element;
}

// Toward an interval, a step is as long as the gradient says that it must be. The gradient is
// rough, so steps grow while they fall short, and shrink when they overshoot.
static double share_to_close(Climber *self, double gap, TluField *const *gradients) {
    self->gain = CLAMP(self->gain * (gap * self->gap > 0 ? 1.5 : 0.6), 0.25, 64);
    self->gap = gap;
    double leverage = tlu_candidate_leverage(self->candidate, gradients);
    return leverage > 0 ? self->gain * fabs(gap) / leverage : 0;
}

static bool take_step(Climber *self, TluArena *arena, const TluTensor *const *values, TluAim aim,
                      uint32_t step, GError **error) {
    int direction = self->goal->compares ? 0 : tlu_goal_direction(self->goal);
    TluField **gradients = tlu_new(arena, TluField *, self->searcher->net->nodes->len);
    TluField *seed = gradients[self->node->id] =
        tlu_tensor_new(arena, TLU_FLOAT64, &self->node->shape);
    if (!tlu_arena_check(arena, error))
        return false;
    self->element =
        direction ? choose_element(self, values[self->node->id], aim, step) : aim.element;
    double sign = direction ? direction : aim.gap > 0 ? 1 : -1;
    tlu_field_values(seed)[self->element] = sign;
    if (self->goal->compares)
        tlu_field_values(seed)[aim.rival] = -sign;
    if (!tlu_backward_run(self->searcher->backward, arena, values, self->node, gradients, error))
        return false;
    double left = 1 - (double)step / self->climb.steps;
    TluStride stride = {values, gradients, LAST_SHARE + (FIRST_SHARE - LAST_SHARE) * left * left,
                        direction ? MOMENTUM : 0};
    if (self->is_first_layer && !step)
        stride.share = 1;
    else if (!direction)
        stride.share = fmin(stride.share, share_to_close(self, aim.gap, gradients));
    tlu_candidate_step(self->candidate, &stride);
    // Near such a goal only the roundings matter, and those change at random.
    if (!direction)
        tlu_candidate_shake(self->candidate, fmax(stride.share / 2, LAST_SHARE / 2));
    return true;
}

// Tries the candidate, and then moves it unless `*is_over`.
static bool advance(Climber *self, uint32_t step, bool *is_over, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluGoal *goal = self->goal;
    const TluTensor **inputs = tlu_candidate_inputs(self->candidate, arena);
    const TluTensor **values =
        tlu_arena_check(arena, error)
            ? tlu_searcher_run(self->searcher, arena, self->is_needed, inputs, error)
            : NULL;
    if (!values)
        return false;
    bool has_end = goal->compares || !tlu_goal_direction(goal);
    TluAim aim = judge(self->searcher, arena, goal, inputs, values[goal->node],
                       has_end ? self->ceiling : NULL);
    if (aim.score > self->score) {
        tlu_arena_free(self->arena);
        self->inputs = tlu_candidate_inputs(self->candidate, self->arena = tlu_arena_new());
        self->score = aim.score;
    }
    *is_over = step == self->climb.steps ||
               (has_end && tlu_goal_is_met(goal, aim.score) && aim.score != TLU_BY_A_TIE) ||
               (!goal->compares && aim.score >= tlu_field_fold(fmax, self->ceiling) &&
                !self->searcher->problem.leaves_ranges);
    if (*is_over || aim.score > TLU_NO_SCORE)
        return tlu_arena_check(self->arena, error) &&
               (*is_over || take_step(self, arena, values, aim, step, error));
    tlu_candidate_set(self->candidate, self->inputs);
    tlu_candidate_shake(self->candidate, self->score > TLU_NO_SCORE ? LAST_SHARE : 1);
    return true;
}

static bool find_ceiling(Climber *self, TluArena *arena, GError **error) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluCandidate *it = self->candidate;
    self->is_first_layer =
        !self->goal->compares && tlu_is_on_first_layer(self->searcher, self->goal);
    const TluField *ceiling =
        self->is_first_layer ? tlu_first_ceiling(self->searcher, scratch, self->goal,
                                                 tlu_candidate_corner(it, scratch, false),
                                                 tlu_candidate_corner(it, scratch, true), error)
                             : tlu_proved_ceiling(self->searcher, scratch, self->goal, error);
    if (!ceiling)
        return false;
    self->ceiling = tlu_field_from_tensor(arena, ceiling);
    if (self->is_first_layer)
        self->ceiling = tlu_tensor_expand(arena, self->ceiling, &self->node->shape);
    return tlu_arena_check(arena, error);
}

const TluTensor *const *tlu_climb(const TluSearcher *searcher, TluArena *arena, TluClimb climb,
                                  const TluTensor *const *start, GError **error) {
    uint64_t seed = searcher->problem.seed;
    guint32 seeds[] = {(guint32)seed, (guint32)(seed >> 32), climb.goal, climb.attempt};
    g_autoptr(GRand) random = g_rand_new_with_seed_array(seeds, G_N_ELEMENTS(seeds));
    TluCandidate *candidate = tlu_candidate_new(arena, searcher, start, random, error);
    if (!candidate || !climb.steps)
        return candidate ? tlu_candidate_inputs(candidate, arena) : NULL;
    const TluGoal *goal = &searcher->problem.goals[climb.goal];
    TluNetNode *node = tlu_net_node(searcher->net, goal->node);
    Climber self = {searcher,
                    climb,
                    goal,
                    node,
                    tlu_arena_take(arena, tlu_net_needed(searcher->net, &node, 1)),
                    random,
                    candidate,
                    .element = -1,
                    .gain = 1,
                    .arena = tlu_arena_new(),
                    .score = TLU_NO_SCORE};
    if (start && climb.attempt)
        tlu_candidate_shake(candidate, FIRST_SHARE);
    self.inputs = tlu_candidate_inputs(candidate, self.arena);
    bool is_done = find_ceiling(&self, arena, error), is_over = false;
    for (uint32_t step = 0; is_done && !is_over; step++)
        is_done = advance(&self, step, &is_over, error);
    tlu_arena_own(arena, self.arena, tlu_arena_free);
    return is_done ? self.inputs : NULL;
}

bool tlu_score_all(const TluSearcher *searcher, const TluTensor *const *inputs, double *scores,
                   GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluTensor **values = tlu_searcher_run(searcher, arena, NULL, inputs, error);
    for (uint32_t i = 0; values && i < searcher->problem.goal_count; i++) {
        const TluGoal *goal = &searcher->problem.goals[i];
        scores[i] = judge(searcher, arena, goal, inputs, values[goal->node], NULL).score;
    }
    return values != NULL;
}
