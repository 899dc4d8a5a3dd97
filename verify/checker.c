#include "verify/checker.h"

#include <inttypes.h>
#include <string.h>

#include "src/forms/words.h"
#include "src/tables/minimax.h"
#include "verify/forms/find.h"
#include "verify/forms/pairs.h"
#include "verify/prove.h"
#include "verify/quotient.h"
#include "verify/ramp.h"
#include "verify/reference.h"
#include "verify/rival.h"

const char *const TLU_METHODS[] = {"prove", "enumerate", "reference", NULL};

struct TluChecker {
    TluSiteInfo info;
    TluSubject subject;
    TluQuotient quotient;                        // the function, if `prove` has it in closed form
    TluSweeper *enumerator, *reference, *prover; // the last only for its own method
    TluSweeper *of_entries, *of_points;          // each is one of the above
    const TluCell *cell;
    TluTableMaker *maker, *refiner; // the second for minimax entries
    // By the kernel, for the cell now bound; else they have no entries. The first holds the
    // function where each index points.
    TluTable plain, built;
    // Of a form site:
    TluArena *arena, *of_form;
    const TluKernel *kernel;
    const TluProgram *program;
    const double *params;
    TluFinder *finder;    // once a form is to be built
    TluPairProver *pairs; // for a join under `prove`
    TluForm form;
    bool needs_proof; // `pairs` has not been given this form for this function yet
};

static TluQuotient find_quotient(const TluProgram *program, const TluSiteInfo *info) {
    const int64_t most = (int64_t)TLU_MAX_INTEGER;
    if (info->rival.scheme)
        return (TluQuotient){info->rival, 1};
    return (TluQuotient){{1, 0, -most, most, 0, TLU_BY_AWAY},
                         info->reach >> TLU_MAX_REBASE_BITS ? 0 : tlu_program_divisor(program)};
}

TluChecker *tlu_checker_new(TluMethod method, const TluKernel *kernel, const TluProgram *program,
                            const TluSiteInfo *info) {
    TluChecker *checker = g_new(TluChecker, 1);
    bool has_rival = info->rival.scheme;
    *checker = (TluChecker){
        .info = *info,
        .subject = {&checker->info, .method = method},
        .enumerator = has_rival ? tlu_rival_new(&info->rival, tlu_rebase_apply)
                                : tlu_enumerator_new(kernel, program, info->reach),
        .reference =
            has_rival ? tlu_rival_new(&info->rival, tlu_ramp_apply) : tlu_reference_new(program),
        .maker = tlu_table_maker_new(),
        .refiner = tlu_table_maker_new(),
        .arena = tlu_arena_new(),
        .kernel = kernel,
        .program = program,
    };
    checker->of_entries = method == TLU_REFERENCE ? checker->reference : checker->enumerator;
    if (method == TLU_PROVE && !has_rival)
        checker->prover = tlu_prover_new(kernel, program, info->reach);
    if (method == TLU_PROVE && info->kind == TLU_REBASE_SITE)
        checker->quotient = find_quotient(program, info);
    if (method == TLU_PROVE && info->kind == TLU_FORM_SITE && program->inputs > 1)
        checker->pairs = tlu_pair_prover_new(checker->arena, kernel, program, info->reach);
    checker->of_points = checker->prover ? checker->prover : checker->of_entries;
    return checker;
}

void tlu_checker_free(TluChecker *checker) {
    if (!checker)
        return;
    tlu_sweeper_free(checker->enumerator);
    tlu_sweeper_free(checker->reference);
    tlu_sweeper_free(checker->prover);
    tlu_table_maker_free(checker->maker);
    tlu_table_maker_free(checker->refiner);
    tlu_arena_free(checker->arena);
    tlu_arena_free(checker->of_form);
    g_free(checker);
}

// What was proved of a form holds only for one function on one window.
static bool is_other_function(const TluChecker *checker, TluBinding binding) {
    return !checker->cell ||
           memcmp(checker->params, binding.params, checker->program->params * sizeof(double)) !=
               0 ||
           memcmp(checker->cell->windows, binding.cell->windows, sizeof binding.cell->windows) != 0;
}

void tlu_checker_bind(TluChecker *checker, TluBinding binding) {
    checker->needs_proof |= checker->pairs && is_other_function(checker, binding);
    const double *params = checker->params = binding.params;
    checker->subject.rebase = binding.rebase;
    checker->cell = binding.cell;
    if (checker->info.indexing.rules->clamps)
        checker->info.indexing = tlu_cell_indexing(binding.cell, checker->info.indexing);
    checker->enumerator->bind(checker->enumerator, params);
    checker->reference->bind(checker->reference, params);
    if (checker->prover)
        checker->prover->bind(checker->prover, params);
    checker->built.entries = 0;
}

static bool make_tables(TluChecker *checker, TluSweeper *of_entries, TluSweeper *of_points,
                        GError **error) {
    const TluIndexing *indexing = &checker->info.indexing;
    if (!tlu_table_make(checker->maker, of_entries, indexing, &checker->plain, error))
        return false;
    checker->built = checker->info.entries == TLU_MINIMAX
                         ? tlu_table_minimax(checker->refiner, of_points, indexing, checker->cell,
                                             &checker->plain)
                         : checker->plain;
    return true;
}

bool tlu_checker_build(TluChecker *checker, TluTable *table, GError **error) {
    if (checker->info.kind == TLU_FORM_SITE) {
        if (!checker->finder)
            checker->finder =
                tlu_finder_new(checker->arena, checker->kernel, checker->program, &checker->info);
        *table = tlu_finder_find(checker->finder, checker->params, checker->cell->windows);
        return true;
    }
    bool is_built = make_tables(checker, checker->enumerator,
                                checker->prover ? checker->prover : checker->enumerator, error);
    *table = checker->built;
    return is_built;
}

bool tlu_checker_load(TluChecker *checker, const TluTable *table, GError **error) {
    if (checker->info.kind != TLU_FORM_SITE)
        return true;
    tlu_arena_free(checker->of_form);
    checker->of_form = tlu_arena_new();
    checker->subject.form = &checker->form;
    if (!tlu_form_read(checker->of_form, table, &checker->form, error))
        return false;
    if (tlu_form_is_join(checker->form.kind) != (checker->program->inputs > 1))
        return tlu_bad_input(error, "its form has not as many inputs as its function");
    checker->needs_proof = true;
    return true;
}

static void compare_entry(const TluTable *table, uint32_t entry, int64_t expected, GArray *wrong) {
    TluWrongEntry found = {entry, expected, tlu_table_at(table, entry)};
    if (found.got != expected)
        g_array_append_val(wrong, found);
}

typedef struct {
    TluSink sink;
    double value;
} Catcher;

static void catch_value(TluSink *sink, double value, G_GNUC_UNUSED uint64_t count) {
    ((Catcher *)sink)->value = value;
}

static double value_at(TluSweeper *sweeper, int64_t first, int64_t last) {
    Catcher catcher = {{.run = catch_value}, 0};
    sweeper->sweep(sweeper, &(TluLine){first, last, 1, 1}, &catcher.sink);
    return catcher.value;
}

static double value_at_entry(TluSweeper *sweeper, const TluIndexing *indexing, uint32_t entry) {
    int64_t at[TLU_MAX_INPUTS] = {0};
    uint32_t last = indexing->count - 1;
    tlu_indexing_locate(indexing, entry, at);
    return value_at(sweeper, tlu_index_point(indexing->rules[0], at[0]),
                    tlu_index_point(indexing->rules[last], at[last]));
}

static void sample_entry(const TluChecker *checker, const TluTable *table, uint32_t entry,
                         GArray *wrong) {
    double value = value_at_entry(checker->reference, &checker->info.indexing, entry);
    if (tlu_is_defined(value))
        compare_entry(table, entry, (int64_t)value, wrong);
    else if (tlu_is_defined(value_at_entry(checker->enumerator, &checker->info.indexing, entry)))
        g_array_append_vals(wrong, &(TluWrongEntry){entry, 0, tlu_table_at(table, entry)}, 1);
}

// A faulty kernel shows first where the table steps, so the sample is the entries either side of
// the first step after each of some places. Those are spread evenly over the part that is not flat.
static void sample_table(const TluChecker *checker, const TluTable *table, uint32_t samples,
                         GArray *wrong) {
    uint32_t last = table->entries - 1, first = tlu_table_run_end(table, 0, last),
             pairs = samples / 2;
    for (uint32_t k = 0; k < pairs; k++) {
        uint32_t place = first + (uint32_t)((uint64_t)(last - first) * k / pairs);
        uint32_t entry = tlu_table_run_end(table, place, last);
        sample_entry(checker, table, entry < last ? entry : place, wrong);
        sample_entry(checker, table, MIN(entry + 1, last), wrong);
    }
}

static bool probe_point(const TluChecker *checker, int64_t first, int64_t last, GError **error) {
    double fast = value_at(checker->enumerator, first, last),
           exact = value_at(checker->reference, first, last);
    return fast == exact || !(tlu_is_defined(fast) || tlu_is_defined(exact)) ||
           tlu_system_error(
               error,
               "at the input %" PRId64
               " the kernel gives %.17g, and should give %.17g; try TLUFORGE_ISA=scalar, and report this",
               last, fast, exact);
}

// The samples lie either side of the form's steps, after places that are spread over the part of
// the window where it is not flat. Those of a join are spread over its first input too.
static bool probe_form(const TluChecker *checker, uint32_t samples, GError **error) {
    uint32_t moving = checker->program->inputs - 1, pairs = samples / 2;
    TluRange rows = checker->cell->windows[0], along = checker->cell->windows[moving];
    TluCursor cursor = {0};
    if (!moving) {
        TluLevel first = tlu_unary_level(&checker->form.outer, along.lo, &cursor.outer);
        TluLevel last = tlu_unary_level(&checker->form.outer, along.hi, &cursor.outer);
        along =
            first.inputs.hi < last.inputs.lo ? (TluRange){first.inputs.hi, last.inputs.lo} : along;
    }
    for (uint32_t k = 0; k < pairs; k++) {
        int64_t at[TLU_MAX_INPUTS] = {rows.lo + (rows.hi - rows.lo) / pairs * (pairs - k)};
        at[moving] = along.lo + (along.hi - along.lo) / pairs * k;
        int64_t end =
            MIN(tlu_form_stretch(&checker->form, at, moving, along.hi, &cursor).end, along.hi);
        if (!probe_point(checker, at[0], end, error) ||
            !probe_point(checker, at[0], MIN(end + 1, along.hi), error))
            return false;
    }
    return true;
}

bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error) {
    if (checker->info.kind == TLU_FORM_SITE)
        return probe_form(checker, samples, error);
    if ((!checker->built.entries || checker->of_entries != checker->enumerator) &&
        !make_tables(checker, checker->of_entries, checker->of_points, NULL))
        return tlu_bad_input(error, "it has a table, but its function is undefined at every entry");
    TluTable fresh = checker->built;
    if (fresh.type != table->type || memcmp(fresh.data, table->data, tlu_table_bytes(table)) != 0)
        for (uint32_t entry = 0; entry < table->entries; entry++)
            compare_entry(table, entry, tlu_table_at(&fresh, entry), wrong);
    sample_table(checker, checker->info.entries == TLU_MINIMAX ? &checker->plain : table, samples,
                 wrong);
    return true;
}

bool tlu_checker_probe(TluChecker *checker, const TluSlice *slice, uint32_t samples,
                       GError **error) {
    for (uint32_t k = 0; k < samples; k++)
        if (!probe_point(checker, 0, slice->lo[0] + (slice->hi[0] - slice->lo[0]) / samples * k,
                         error))
            return false;
    return true;
}

void tlu_checker_allow(TluChecker *checker, uint64_t points) {
    checker->of_points->effort = 0;
    checker->of_points->allowance = points;
}

bool tlu_checker_is_spent(const TluChecker *checker) {
    return checker->of_points->effort > checker->of_points->allowance;
}

// A form is built once, by a unit that is given whole slices, so each method must stop itself.
static bool judge_form(TluChecker *checker, TluSlice *slice, TluTally *tally) {
    TluSweeper *sweeper = checker->of_points;
    if (checker->pairs && checker->needs_proof)
        tlu_pair_prover_start(checker->pairs, &checker->form, checker->params,
                              checker->cell->windows);
    checker->needs_proof = false;
    if (checker->pairs)
        return tlu_judge_pairs(checker->pairs, sweeper, checker->params, &checker->subject, slice,
                               tally);
    if (checker->prover)
        return tlu_judge(sweeper, &checker->subject, slice, tally);
    TluSlice front;
    uint64_t allowance = sweeper->allowance;
    bool has_rest = tlu_slice_split(slice, allowance - MIN(sweeper->effort, allowance), &front);
    uint64_t points = tlu_slice_points(&front);
    sweeper->allowance = UINT64_MAX;
    tlu_judge(sweeper, &checker->subject, &front, tally);
    sweeper->allowance = allowance;
    sweeper->effort = has_rest ? allowance + 1 : sweeper->effort + points;
    return !has_rest;
}

bool tlu_checker_judge(TluChecker *checker, const TluTable *table, TluSlice *slice,
                       TluTally *tally) {
    if (checker->info.kind == TLU_FORM_SITE)
        return judge_form(checker, slice, tally);
    checker->subject.table = table;
    if (checker->quotient.divisor)
        return tlu_judge_quotient(checker->of_points, &checker->quotient, &checker->subject, slice,
                                  tally);
    return tlu_judge(checker->of_points, &checker->subject, slice, tally);
}
