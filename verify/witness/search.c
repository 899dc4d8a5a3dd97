#include "verify/witness/search.h"

#include "verify/witness/task.h"

// A longer attempt gains less and less. So beyond this, a budget goes in equal parts to longer
// attempts and to more of them.
enum { SHORT_ATTEMPT = 64 };

typedef struct {
    TluScheduler scheduler;
    const TluSearch *search;
    uint32_t goal_count;
    TluRecord *records;
    GBytes **starts;  // for each goal, its best sample; NULL while the samples are run
    uint64_t sent;    // tasks
    int64_t attempts; // at each goal
    TluClimb next;    // goals are taken from the last, which tend to take longest
} Search;

static GByteArray *new_task(Search *self, TluClimb climb) {
    GByteArray *task = tlu_task_new(TLU_CLIMB_TASK);
    tlu_wire_put(task, &(TluClimbHead){self->search->searcher, self->sent++, climb},
                 sizeof(TluClimbHead));
    return task;
}

static bool next_sample(TluScheduler *scheduler, GByteArray **task, GError **error) {
    Search *self = (Search *)scheduler;
    const TluSearch *search = self->search;
    if (self->sent == (uint64_t)search->sample_count)
        return true;
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluTensor *const *inputs = search->sample(search->samples, arena, (int64_t)self->sent);
    if (!tlu_arena_check(arena, error))
        return false;
    *task = new_task(self, (TluClimb){0});
    tlu_inputs_write(*task, search->searcher->net, inputs);
    return true;
}

// A goal that has ends is over once a sample has met it. Under a radius, one that no sample has a
// score for has nowhere to start.
static bool is_open(const Search *self, uint32_t number) {
    const TluProblem *problem = &self->search->searcher->problem;
    const TluGoal *goal = &problem->goals[number];
    bool has_ends = goal->compares || !tlu_goal_direction(goal);
    return self->search->is_searched[number] && (self->starts[number] || isinf(problem->radius)) &&
           !(has_ends && tlu_goal_is_met(goal, self->records[number].sampled));
}

static bool next_attempt(TluScheduler *scheduler, GByteArray **task, G_GNUC_UNUSED GError **error) {
    Search *self = (Search *)scheduler;
    TluClimb *next = &self->next;
    while (next->goal && (next->attempt == self->attempts || !is_open(self, next->goal - 1)))
        *next = (TluClimb){.goal = next->goal - 1};
    if (!next->goal)
        return true;
    int64_t budget = self->search->budget;
    uint32_t steps =
        (uint32_t)(budget / self->attempts + (next->attempt < budget % self->attempts));
    *task = new_task(self, (TluClimb){next->goal - 1, next->attempt++, steps});
    GBytes *start = self->starts[next->goal - 1];
    if (start)
        tlu_wire_put(*task, g_bytes_get_data(start, NULL), g_bytes_get_size(start));
    return true;
}

// Of equal scores a goal takes that of its own attempt, so that its file has its own name.
static bool is_better(const TluRecord *found, const TluRecord *held, uint32_t goal) {
    bool is_own = found->climb.steps && found->climb.goal == goal,
         was_own = held->climb.steps && held->climb.goal == goal;
    if (found->score != held->score || !held->inputs)
        return found->score > held->score;
    return is_own != was_own ? is_own : found->number < held->number;
}

// The two ends of a node are neighbours, with the low one first.
static double opposite_score(const Search *self, const double *scores, uint32_t number) {
    const TluGoal *goals = self->search->searcher->problem.goals;
    int64_t other = (int64_t)number - tlu_goal_direction(&goals[number]);
    return other >= 0 && other < self->goal_count && goals[other].node == goals[number].node
               ? scores[other]
               : TLU_NO_SCORE;
}

static bool take(TluScheduler *scheduler, const GByteArray *reply, GError **error) {
    Search *self = (Search *)scheduler;
    TluReader reader;
    if (!tlu_reply_open(reply, &reader, error))
        return false;
    const TluClimbHead *head = tlu_wire_get(&reader, TluClimbHead, 1);
    const double *scores = tlu_wire_get(&reader, double, self->goal_count);
    g_autoptr(GBytes) inputs = g_bytes_new(reader.next, (size_t)(reader.end - reader.next));
    for (uint32_t i = 0; i < self->goal_count; i++) {
        TluRecord *held = &self->records[i];
        TluRecord found = {scores[i],
                           opposite_score(self, scores, i),
                           self->starts ? held->sampled : scores[i],
                           inputs,
                           head->number,
                           head->climb};
        if (!is_better(&found, held, i))
            continue;
        g_bytes_unref(held->inputs);
        *held = found;
        g_bytes_ref(inputs);
    }
    scheduler->done += MAX(head->climb.steps, 1);
    return true;
}

static bool run_all(Search *self, TluArena *arena, TluWorkers *workers, TluProgress *progress,
                    GError **error) {
    const TluSearch *search = self->search;
    self->scheduler = (TluScheduler){next_sample, take, "running the samples",
                                     .total = (uint64_t)search->sample_count};
    if (search->sample_count && !tlu_workers_run(workers, &self->scheduler, progress, error))
        return false;
    self->scheduler = (TluScheduler){next_attempt, take, .activity = "searching"};
    self->starts = tlu_new(arena, GBytes *, self->goal_count);
    for (uint32_t i = 0; i < self->goal_count; i++) {
        GBytes *best = self->records[i].inputs;
        self->starts[i] = best ? tlu_arena_own(arena, g_bytes_ref(best), g_bytes_unref) : NULL;
        self->scheduler.total += is_open(self, i) ? (uint64_t)search->budget : 0;
    }
    return !self->scheduler.total || tlu_workers_run(workers, &self->scheduler, progress, error);
}

const TluRecord *tlu_search(TluArena *arena, const TluSearch *search, TluWorkers *workers,
                            TluProgress *progress, GError **error) {
    uint32_t count = search->searcher->problem.goal_count;
    Search self = {.search = search,
                   count,
                   tlu_new(arena, TluRecord, count),
                   .attempts = (int64_t)fmax(1, rint(sqrt((double)search->budget / SHORT_ATTEMPT))),
                   .next.goal = count};
    for (uint32_t i = 0; i < count; i++)
        self.records[i] = (TluRecord){TLU_NO_SCORE, .sampled = TLU_NO_SCORE};
    g_autoptr(TluArena) scratch = tlu_arena_new();
    bool is_done = tlu_searcher_share(search->searcher, workers, error) &&
                   run_all(&self, scratch, workers, progress, error);
    tlu_searcher_withdraw(search->searcher, workers);
    for (uint32_t i = 0; i < count; i++)
        tlu_arena_own(arena, self.records[i].inputs, g_bytes_unref);
    return is_done ? self.records : NULL;
}

const TluTensor **tlu_record_inputs(TluArena *arena, const TluNet *net, const TluRecord *record) {
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(record->inputs, &size);
    return tlu_inputs_read(arena, &(TluReader){bytes, bytes + size}, net);
}
