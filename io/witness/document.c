#include "io/witness/document.h"

#include <inttypes.h>

#include "verify/witness/aim.h"

typedef struct {
    TluArena *arena;
    const TluAnswers *answers;
    const TluGoal *goals;
    const char **labels; // for each goal
    GArray *files;
    GHashTable *places; // in `files`, from 1, by stem
} Writer;

// A file is named after the goal whose search found it. No name from the model is part of that.
static const char **label_goals(TluArena *arena, const TluQuestions *all) {
    const char **labels = tlu_new(arena, const char *, all->goals->len);
    unsigned counts[TLU_ASK_DISAGREEMENT + 1] = {0};
    for (guint q = 0; q < all->questions->len; q++) {
        const TluQuestion *it = &g_array_index(all->questions, TluQuestion, q);
        unsigned number = counts[it->kind]++;
        for (uint32_t i = 0; i < it->count; i++) {
            const char *end = i ? "high" : "low";
            labels[it->first + i] =
                it->kind == TLU_ASK_EXTREMES
                    ? tlu_arena_printf(arena, "site%td-input%u-%s",
                                       it->site - tlu_plan_site(all->plan, 0), it->input, end)
                : it->kind == TLU_ASK_RANGE ? tlu_arena_printf(arena, "range%u-%s", number, end)
                : it->kind == TLU_ASK_FAILURE
                    ? tlu_arena_printf(arena, i ? "failure%u-way%u" : "failure%u", number, i)
                    : "disagreement";
        }
    }
    return labels;
}

static json_t *file_of(Writer *self, uint32_t goal, bool is_evidence) {
    const TluRecord *record = &self->answers->records[goal];
    TluClimb climb = record->climb;
    if (!record->inputs)
        return json_null();
    const char *stem =
        !climb.steps ? tlu_arena_printf(self->arena, "sample%" PRIu64, record->number)
        : climb.attempt
            ? tlu_arena_printf(self->arena, "%s-attempt%u", self->labels[climb.goal], climb.attempt)
            : self->labels[climb.goal];
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(self->places, stem));
    if (!place) {
        place = g_array_append_vals(self->files, &(TluWitnessFile){stem, .record = record}, 1)->len;
        g_hash_table_insert(self->places, (char *)stem, GUINT_TO_POINTER(place));
    }
    g_array_index(self->files, TluWitnessFile, place - 1).is_evidence |= is_evidence;
    return json_sprintf("%s.npz", stem);
}

static json_t *number_of(double x, bool is_integer) {
    return !isfinite(x)                      ? json_null()
           : is_integer && tlu_is_defined(x) ? json_integer((json_int_t)x)
                                             : json_real(x + 0.0);
}

// From the scores of a low end and a high one.
static json_t *pair_of(double low, double high, bool are_integers) {
    return isfinite(low) && isfinite(high)
               ? json_pack("[oo]", number_of(-low, are_integers), number_of(high, are_integers))
               : json_null();
}

static void add_ends(Writer *self, const TluQuestion *it, json_t *object) {
    const TluRecord *low = &self->answers->records[it->first], *high = low + 1;
    bool are_integers = it->kind == TLU_ASK_EXTREMES;
    json_t *low_file = file_of(self, it->first, false);
    tlu_json_add(object, "{so so s[oo]}", "sampled",
                 pair_of(low->sampled, high->sampled, are_integers),        //
                 "reached", pair_of(low->score, high->score, are_integers), //
                 "files", low_file, file_of(self, it->first + 1, false));
}

static json_t *extremes_of(Writer *self, const TluQuestion *it) {
    const TluSiteInput *input = &it->site->inputs[it->input];
    bool is_assumed = self->answers->searcher->problem.leaves_ranges && input->is_assumed;
    TluRange proved = is_assumed ? input->proved : tlu_site_domain(it->site, it->input);
    json_t *object = json_pack("{so so so}", "site", tlu_json_text(it->name), "tensor",
                               tlu_json_text(input->tensor), "proved",
                               is_assumed && !it->site->has_outside
                                   ? json_null()
                                   : pair_of((double)-proved.lo, (double)proved.hi, true));
    add_ends(self, it, object);
    return object;
}

// A goal's score beyond its end, which is negative if it falls short, as a share of `size`.
static double excess_of(const Writer *self, uint32_t number, double size) {
    const TluGoal *goal = &self->goals[number];
    int direction = tlu_goal_direction(goal);
    double end = direction > 0 ? goal->lo : direction < 0 ? -goal->hi : 0;
    return (self->answers->records[number].score - end) / (size > 0 ? size : MAX(fabs(end), 1));
}

// The goal that was passed furthest, or else missed by least. It is -1 if none has a score.
static int64_t best_goal(const Writer *self, const TluQuestion *it, double size) {
    int64_t best = -1;
    for (uint32_t i = it->first; i < it->first + it->count; i++)
        if (self->answers->records[i].inputs &&
            (best < 0 || excess_of(self, i, size) > excess_of(self, (uint32_t)best, size)))
            best = i;
    return best;
}

static bool is_met(const Writer *self, int64_t goal) {
    return goal >= 0 && tlu_goal_is_met(&self->goals[goal], self->answers->records[goal].score);
}

static const char *range_status(const Writer *self, const TluQuestion *it, int64_t best) {
    bool is_open = false;
    for (uint32_t i = it->first; i < it->first + it->count; i++)
        is_open |= tlu_goal_is_met(&self->goals[i], self->answers->ceilings[i]);
    return is_met(self, best)      ? "broken"
           : it->count && !is_open ? "holds"
           : best >= 0             ? "not reached"
                                   : "not searched";
}

static json_t *range_of(Writer *self, const TluQuestion *it, json_t *broken) {
    int64_t best = best_goal(self, it, 1);
    json_t *object = json_pack("{so s[oo] ss}", "tensor", tlu_json_text(it->name), "range",
                               number_of(it->lo, false), number_of(it->hi, false), "status",
                               range_status(self, it, best));
    if (!it->count)
        return object;
    const double *ceilings = self->answers->ceilings + it->first;
    json_object_set_new(object, "proved", pair_of(ceilings[0], ceilings[1], false));
    add_ends(self, it, object);
    if (!is_met(self, best))
        return object;
    const TluRecord *record = &self->answers->records[best];
    bool is_low = best == it->first;
    json_t *entry = tlu_json_copy(json_object(), object, "tensor range");
    tlu_json_add(entry, "{so so}", "reached",
                 pair_of(is_low ? record->score : record->opposite,
                         is_low ? record->opposite : record->score, false),
                 "file", file_of(self, (uint32_t)best, true));
    json_array_append_new(broken, entry);
    return object;
}

static json_t *failure_of(Writer *self, const TluQuestion *it) {
    int64_t best = best_goal(self, it, 0);
    json_t *object = json_pack("{so so ss}", "node", tlu_json_text(it->name), "reason",
                               tlu_json_text(it->reason), "status",
                               is_met(self, best) ? "confirmed"
                               : best >= 0        ? "not reached"
                                                  : "not searched");
    if (best < 0)
        return object;
    const TluGoal *goal = &self->goals[best];
    double score = self->answers->records[best].score;
    int direction = tlu_goal_direction(goal);
    tlu_json_add(object, "{so so so so}", "distance",
                 number_of(tlu_goal_distance(goal, score), true),                         //
                 "reached", direction ? number_of(direction * score, true) : json_null(), //
                 "fails_from",
                 direction ? number_of(direction > 0 ? goal->lo : goal->hi, true) : json_null(), //
                 "file", file_of(self, (uint32_t)best, is_met(self, best)));
    return object;
}

// The two answers come from one more run of the saved input.
static void add_tops(const Writer *self, uint32_t goal, json_t *object) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluSearcher *searcher = self->answers->searcher;
    const TluNetNode *node = tlu_net_node(searcher->net, self->goals[goal].node);
    const TluTensor **inputs =
        tlu_record_inputs(arena, searcher->net, &self->answers->records[goal]);
    const TluTensor **values = tlu_searcher_run(searcher, arena, NULL, inputs, NULL);
    const TluTensor *exact = tlu_searcher_run_untabled(searcher, arena, node, inputs);
    if (!values || !values[node->id] || !exact)
        return;
    int64_t element = tlu_aim_apart(values[node->id], exact).element;
    tlu_json_add(object, "{sI sI}", "expected", (json_int_t)tlu_top_of_row(exact, element), "got",
                 (json_int_t)tlu_top_of_row(values[node->id], element));
}

static json_t *disagreement_of(Writer *self, const TluQuestion *it) {
    const TluRecord *record = &self->answers->records[it->first];
    const char *status = is_met(self, it->first)                  ? "confirmed"
                         : !self->answers->is_searched[it->first] ? "impossible"
                                                                  : "not reached";
    json_t *object =
        json_pack("{so ss so so}", "tensor", tlu_json_text(it->name), "status", status, //
                  "margin", number_of(record->score == TLU_BY_A_TIE ? 0 : record->score, false),
                  "file", file_of(self, it->first, false));
    if (record->inputs)
        add_tops(self, it->first, object);
    return object;
}

json_t *tlu_json_answers(TluArena *arena, const TluAnswers *answers, GArray *files) {
    const TluQuestions *all = answers->questions;
    Writer self = {arena,
                   answers,
                   (const TluGoal *)all->goals->data,
                   label_goals(arena, all),
                   files,
                   tlu_arena_names(arena)};
    json_t *witnesses = json_array(), *ranges = json_array(), *broken = json_array(),
           *failures = json_array();
    json_t *document = json_pack("{so so so so sn}", "witnesses", witnesses, "ranges", ranges,
                                 "broken", broken, "failures", failures, "disagreement");
    for (guint q = 0; q < all->questions->len; q++) {
        const TluQuestion *it = &g_array_index(all->questions, TluQuestion, q);
        if (!answers->is_shown[q])
            continue;
        if (it->kind == TLU_ASK_EXTREMES)
            json_array_append_new(witnesses, extremes_of(&self, it));
        else if (it->kind == TLU_ASK_RANGE)
            json_array_append_new(ranges, range_of(&self, it, broken));
        else if (it->kind == TLU_ASK_FAILURE)
            json_array_append_new(failures, failure_of(&self, it));
        else
            json_object_set_new(document, "disagreement", disagreement_of(&self, it));
    }
    return document;
}
