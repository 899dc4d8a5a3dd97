// The `witness` command.
#include "driver/driver.h"
#include "driver/inputs.h"
#include "driver/net.h"
#include "io/witness/folder.h"
#include "src/exec/samples.h"
#include "verify/verdict.h"
#include "verify/witness/ceiling.h"

typedef struct {
    TluDriver *driver;
    const TluOptions *options;
    TluArena *arena;
    const TluResults *results;
    TluProblem problem;
    TluQuestions questions;
    TluSearch search;
    bool *is_shown, *is_searched;
    double *ceilings;
    const TluTensor **arrays; // of --start
    const TluBatches *batches;
} Witness;

static bool check_options(const Witness *self, GError **error) {
    const TluOptions *options = self->options;
    if (tlu_is_given(options, "radius") && !options->start)
        return tlu_bad_input(
            error, "--radius is a distance from the samples of --start, so give that too");
    g_autoptr(GArray) spared = g_array_copy(options->files);
    g_array_append_vals(spared, (const char *[]){options->input, options->model}, 2);
    return tlu_witness_folder_check(options->output, spared, error);
}

// A range on an input confines the search. Any other is a question, and the artifact's own are
// asked unless the user gives some.
static bool take_ranges(Witness *self, TluPlan *plan, GError **error) {
    const TluNet *net = self->questions.net;
    GArray *all = tlu_arena_array(self->arena, sizeof(TluAssumption));
    guint own =
        g_array_append_vals(all, plan->settings.assumptions, (guint)plan->settings.assumption_count)
            ->len;
    g_array_append_vals(all, self->options->assumptions->data, self->options->assumptions->len);
    plan->settings.assumptions = (TluAssumption *)all->data;
    plan->settings.assumption_count = all->len;
    for (guint i = 0; i < all->len; i++) {
        const TluAssumption *it = &g_array_index(all, TluAssumption, i);
        const TluNetNode *input = tlu_input_named(net, it->tensor);
        double ends[2];
        if (!*it->tensor && !(input && tlu_takes_one_input(net)))
            return tlu_bad_input(error,
                                 "--input-range must be NAME=LO:HI, since the model has %u inputs",
                                 net->inputs->len);
        if (input && tlu_given_range(net, plan, input->name, ends) && ends[0] > ends[1])
            return tlu_bad_input(
                error, "the ranges of the input '%s', here and in the artifact, share no value",
                input->name);
        self->problem.leaves_ranges |= !input && i < own;
        if (!input && (i >= own || !tlu_is_given(self->options, "ranges")))
            tlu_ask_range(&self->questions, it);
    }
    return true;
}

static bool pose_problem(Witness *self, GError **error) {
    const TluOptions *options = self->options;
    TluArtifact *artifact = tlu_arena_own(
        self->arena, tlu_artifact_open_intact(options->input, error), tlu_artifact_free);
    if (!artifact)
        return false;
    tlu_artifact_plan(artifact)->settings.lists_views = true;
    const TluNet *net = tlu_driver_net(self->driver, artifact, NULL, error);
    if (!net)
        return false;
    TluPlan *plan = tlu_arena_copy(self->arena, tlu_artifact_plan(artifact), 1, sizeof *plan);
    self->results = tlu_artifact_results(artifact);
    self->questions = tlu_questions_start(self->arena, net, plan);
    tlu_ask_failures(&self->questions, self->results);
    if (!take_ranges(self, plan, error) ||
        (options->seeks_disagreement && !tlu_ask_disagreement(&self->questions, error)))
        return false;
    self->problem.execution = tlu_driver_execution(self->driver, artifact, self->questions.net);
    self->problem.execution.plan = plan;
    self->problem.goals = (const TluGoal *)self->questions.goals->data;
    self->problem.goal_count = self->questions.goals->len;
    return tlu_arena_check(self->arena, error) &&
           (self->search.searcher = tlu_searcher_new(self->arena, &self->problem, error));
}

// --site names a site, and so the ranges of its inputs too; or a node that fails; or a tensor.
static bool is_named(const Witness *self, const TluQuestion *it, int64_t number) {
    const TluSite *site = number < 0 ? NULL : tlu_plan_site(self->questions.plan, (size_t)number);
    bool is_input = false;
    for (uint32_t k = 0; site && it->kind == TLU_ASK_RANGE && k < site->program.inputs; k++)
        is_input |= g_str_equal(site->inputs[k].tensor, it->name);
    return is_input || g_str_equal(it->name, self->options->site);
}

static bool choose_questions(Witness *self, GError **error) {
    const GArray *questions = self->questions.questions;
    const char *name = self->options->site;
    int64_t site = name ? tlu_driver_find_site(self->driver, self->questions.plan, NULL) : -1;
    bool is_known = !name;
    self->is_shown = tlu_new(self->arena, bool, questions->len);
    for (guint q = 0; q < questions->len; q++) {
        const TluQuestion *it = &g_array_index(questions, TluQuestion, q);
        is_known |= self->is_shown[q] = !name || is_named(self, it, site);
        self->is_shown[q] |= it->kind == TLU_ASK_DISAGREEMENT;
    }
    return is_known || tlu_driver_find_site(self->driver, self->questions.plan, error) >= 0;
}

// Whether every site gives just what its function does.
static bool has_exact_tables(const Witness *self) {
    bool is_exact = true;
    for (guint i = 0; i < self->questions.plan->sites->len; i++) {
        const TluTally *tally = tlu_results_tally(self->results, i);
        is_exact &= !tally->max_error && !tally->faults[TLU_OVERFLOW];
    }
    return is_exact && !self->problem.leaves_ranges;
}

static bool choose_goal(Witness *self, const TluQuestion *question, uint32_t number,
                        GError **error) {
    const TluSearcher *searcher = self->search.searcher;
    const TluGoal *goal = &self->problem.goals[number];
    const TluNetNode *node = tlu_net_node(searcher->net, goal->node);
    bool can_run = tlu_executor_has(searcher->executor, node) && tlu_shape_count(&node->shape) > 0;
    if (question->kind == TLU_ASK_DISAGREEMENT && !can_run)
        return tlu_executor_check(self->questions.plan, error) &&
               tlu_bad_input(error, "the output '%s' cannot be run", node->name);
    self->ceilings[number] = INFINITY;
    if (question->kind == TLU_ASK_RANGE && can_run && !self->problem.leaves_ranges) {
        g_autoptr(TluArena) scratch = tlu_arena_new();
        const TluField *ceiling = tlu_proved_ceiling(searcher, scratch, goal, error);
        if (!ceiling)
            return false;
        self->ceilings[number] = tlu_field_fold(fmax, ceiling);
    }
    bool wants_extremes =
        !tlu_is_given(self->options, "ranges") && !self->options->seeks_disagreement;
    self->is_searched[number] =
        can_run && (question->kind == TLU_ASK_EXTREMES ? wants_extremes
                    : goal->compares                   ? !has_exact_tables(self)
                                     : tlu_goal_is_met(goal, self->ceilings[number]));
    return true;
}

static bool choose_goals(Witness *self, GError **error) {
    const GArray *questions = self->questions.questions;
    self->search.is_searched = self->is_searched =
        tlu_new(self->arena, bool, self->problem.goal_count);
    self->ceilings = tlu_new(self->arena, double, self->problem.goal_count);
    for (guint q = 0; q < questions->len; q++) {
        const TluQuestion *it = &g_array_index(questions, TluQuestion, q);
        for (uint32_t i = 0; self->is_shown[q] && i < it->count; i++)
            if (!choose_goal(self, it, it->first + i, error))
                return false;
    }
    return true;
}

static const TluTensor *const *cut_sample(const void *samples, TluArena *arena, int64_t number) {
    const Witness *self = samples;
    const GPtrArray *nodes = self->questions.net->inputs;
    const TluTensor **inputs = tlu_new(arena, const TluTensor *, nodes->len);
    for (guint i = 0; i < nodes->len; i++) {
        const TluNetNode *node = nodes->pdata[i];
        TluTensor *piece = tlu_tensor_new(arena, node->type, &node->shape);
        if (!tlu_arena_check(arena, NULL))
            return NULL;
        tlu_batches_cut(self->batches, node, number, self->arrays[i], piece);
        inputs[i] = piece;
    }
    return inputs;
}

static void warn_of_strays(const Witness *self, const TluInputSpace *space,
                           const TluTensor *array) {
    int64_t i = 0;
    while (space->kind < TLU_ONE_HOT_INPUT && i < array->count &&
           tlu_tensor_get(array, i) >= space->lo && tlu_tensor_get(array, i) <= space->hi)
        i++;
    if (space->kind < TLU_ONE_HOT_INPUT && i < array->count)
        tlu_driver_say(
            self->driver, TLU_WARNING,
            "%s gives '%s' the value %.9g, outside its range [%.9g, %.9g]; such values are moved into that range",
            self->options->start, space->node->name, tlu_tensor_get(array, i), space->lo,
            space->hi);
}

static bool read_samples(Witness *self, GError **error) {
    const TluSearcher *searcher = self->search.searcher;
    const char *path = self->options->start;
    if (!(self->arrays = tlu_inputs_from_file(self->arena, searcher->net, path, NULL, error)))
        return false;
    if (!(self->batches = tlu_samples_split(self->arena, searcher->executor, self->arrays, error)))
        return tlu_blame(error, "%s: ", path);
    for (guint i = 0; i < searcher->net->inputs->len; i++)
        warn_of_strays(self, &searcher->spaces[i], self->arrays[i]);
    self->search.sample = cut_sample;
    self->search.samples = self;
    self->search.sample_count = tlu_batches_pieces(self->batches);
    return self->search.sample_count > 0 || tlu_bad_input(error, "%s has no samples", path);
}

static uint64_t count_status(const json_t *document, const char *key, const char *status) {
    uint64_t count = 0;
    for (json_int_t i = 0; i < tlu_json_count(document, key); i++)
        count += tlu_json_says(tlu_json_item(document, key, (size_t)i), "status", status);
    return count;
}

static void warn_of_unsearched(const Witness *self, const json_t *document) {
    uint64_t count = count_status(document, "ranges", "not searched");
    size_t first = 0;
    while (count &&
           !tlu_json_says(tlu_json_item(document, "ranges", first), "status", "not searched"))
        first++;
    if (count)
        tlu_driver_say(
            self->driver, TLU_WARNING,
            "%s not searched, first that of '%s', since the net has no such tensor or cannot compute it; those inside a site have none%s",
            tlu_words("%s %s", tlu_count_of(count, "range").text, count > 1 ? "were" : "was").text,
            tlu_json_word(tlu_json_item(document, "ranges", first), "tensor"),
            self->options->model ? "" : ", and --model names more");
    if (self->questions.plan->skipped->len)
        tlu_driver_say(self->driver, TLU_WARNING,
                       "nothing after the skipped node '%s' can be searched",
                       g_array_index(self->questions.plan->skipped, TluRemark, 0).node);
}

static void conclude(const Witness *self, const json_t *document) {
    TluDriver *driver = self->driver;
    const json_t *disagreement = json_object_get(document, "disagreement");
    uint64_t broken = count_status(document, "ranges", "broken"),
             confirmed = count_status(document, "failures", "confirmed");
    uint64_t ranges = (uint64_t)tlu_json_count(document, "ranges") -
                      count_status(document, "ranges", "not searched");
    bool disagrees = tlu_json_says(disagreement, "status", "confirmed"),
         has_failed = tlu_json_says(document, "verdict", "fail");
    g_autoptr(GString) line = g_string_new(NULL);
    if (ranges)
        g_string_append_printf(line, "broke %s of %s; ", tlu_count(broken).text,
                               tlu_count_of(ranges, "range").text);
    if (tlu_json_count(document, "failures"))
        g_string_append_printf(
            line, "confirmed %s of %s; ", tlu_count(confirmed).text,
            tlu_count_of((uint64_t)tlu_json_count(document, "failures"), "failure").text);
    if (!ranges && !has_failed && !json_is_object(disagreement))
        g_string_append(line, "there is no failure to confirm, and no range to break; ");
    if (json_is_object(disagreement))
        g_string_append(line, disagrees ? "the tables change a top-1; "
                              : tlu_json_says(disagreement, "status", "impossible")
                                  ? "every site is exact, so no top-1 can change; "
                                  : "no top-1 was seen to change; ");
    if (has_failed && !confirmed)
        g_string_append(line, "the artifact's verdict is still fail; ");
    driver->fails = broken || disagrees || has_failed;
    tlu_driver_say(driver, TLU_CLOSING, "%s%swrote %s to %s", driver->fails ? "FAIL: " : "",
                   line->str,
                   tlu_count_of((uint64_t)tlu_json_count(document, "files") + 1, "file").text,
                   self->options->output);
}

// A file of ranges for another model would otherwise seem to hold.
static bool check_some_range(const Witness *self, GError **error) {
    const TluQuestion *missing = NULL;
    for (guint q = 0; tlu_is_given(self->options, "ranges") && q < self->questions.questions->len;
         q++) {
        const TluQuestion *it = &g_array_index(self->questions.questions, TluQuestion, q);
        if (it->kind == TLU_ASK_RANGE && it->count)
            return true;
        missing = it->kind == TLU_ASK_RANGE && !missing ? it : missing;
    }
    return !missing ||
           tlu_bad_input(
               error,
               "--ranges names no tensor that the net has, such as '%s'; `python -m tluforge calibrate --artifact` measures those that it has",
               missing->name);
}

bool tlu_command_witness(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    Witness self = {driver, options, driver->arena,
                    .problem = {.seed = (uint64_t)options->seed, options->radius},
                    .search.budget = options->budget};
    if (!check_options(&self, error) || !pose_problem(&self, error) ||
        !check_some_range(&self, error) || !choose_questions(&self, error) ||
        !choose_goals(&self, error) || (options->start && !read_samples(&self, error)))
        return false;
    if (driver->progress)
        driver->progress->unit = "step";
    TluAnswers answers = {
        &self.questions,
        self.search.searcher,
        self.is_shown,
        self.is_searched,
        self.ceilings,
        tlu_search(self.arena, &self.search, driver->workers, driver->progress, error)};
    if (!answers.records || !tlu_driver_check_model(driver, error))
        return false;
    const TluPlan *plan = self.questions.plan;
    GArray *files = tlu_arena_array(self.arena, sizeof(TluWitnessFile));
    json_t *document = tlu_driver_give(
        driver, json_pack("{ss ss sI sI}", "verdict", tlu_verdict(plan, self.results), "digest",
                          tlu_hash_text(&self.results->digest).text, "seed",
                          (json_int_t)options->seed, "budget", (json_int_t)options->budget));
    json_object_update_new(document, tlu_json_answers(self.arena, &answers, files));
    if (!tlu_witness_folder_write(options->output, document, files, self.questions.net,
                                  tlu_is_ezkl(&plan->settings), error))
        return false;
    warn_of_unsearched(&self, document);
    conclude(&self, document);
    return true;
}
