#include "verify/checker.h"

#include <string.h>

#include "src/forms/words.h"
#include "src/tables/minimax.h"
#include "verify/forms/find.h"
#include "verify/forms/pairs.h"
#include "verify/prove.h"
#include "verify/quotient.h"
#include "verify/ramp.h"
#include "verify/reference.h"
#include "verify/rescale.h"

const char *const TLU_METHODS[] = {"prove", "enumerate", "reference", NULL};

struct TluChecker {
    TluSiteInfo info;
    TluSubject subject;
    TluQuotient quotient;                        // the function, if `prove` has it in closed form
    TluScanner *enumerator, *reference, *prover; // the last only for its own method
    TluScanner *of_entries, *of_points;          // each is one of the above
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
    if (info->reference.scheme)
        return (TluQuotient){info->reference, 1};
    return (TluQuotient){{1, 0, -most, most, 0, TLU_BY_AWAY},
                         info->reach >> TLU_MAX_REBASE_BITS ? 0 : tlu_program_divisor(program)};
}

TluChecker *tlu_checker_new(TluMethod method, const TluKernel *kernel, const TluProgram *program,
                            const TluSiteInfo *info) {
    TluChecker *checker = g_new(TluChecker, 1);
    bool has_reference = info->reference.scheme;
    *checker = (TluChecker){
        .info = *info,
        .subject = {&checker->info, .method = method},
        .enumerator = has_reference ? tlu_rescale_scanner_new(&info->reference, tlu_rebase_apply)
                                    : tlu_enumerator_new(kernel, program, info->reach),
        .reference = has_reference ? tlu_rescale_scanner_new(&info->reference, tlu_ramp_apply)
                                   : tlu_reference_new(program),
        .maker = tlu_table_maker_new(),
        .refiner = tlu_table_maker_new(),
        .arena = tlu_arena_new(),
        .kernel = kernel,
        .program = program,
    };
    checker->of_entries = method == TLU_REFERENCE ? checker->reference : checker->enumerator;
    if (method == TLU_PROVE && !has_reference)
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
    tlu_scanner_free(checker->enumerator);
    tlu_scanner_free(checker->reference);
    tlu_scanner_free(checker->prover);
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

static bool make_tables(TluChecker *checker, TluScanner *of_entries, TluScanner *of_points,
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

static TluSampler sampler_of(const TluChecker *checker) {
    return (TluSampler){checker->enumerator, checker->reference, &checker->info.indexing};
}

bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error) {
    TluSampler sampler = sampler_of(checker);
    if (checker->info.kind == TLU_FORM_SITE)
        return tlu_sample_form(&sampler, &checker->form, checker->cell->windows, samples, error);
    if ((!checker->built.entries || checker->of_entries != checker->enumerator) &&
        !make_tables(checker, checker->of_entries, checker->of_points, NULL))
        return tlu_bad_input(error, "it has a table, but its function is undefined at every entry");
    TluTable fresh = checker->built;
    if (fresh.type != table->type || memcmp(fresh.data, table->data, tlu_table_bytes(table)) != 0)
        for (uint32_t entry = 0; entry < table->entries; entry++)
            tlu_compare_entry(table, entry, tlu_table_at(&fresh, entry), wrong);
    tlu_sample_table(&sampler, checker->info.entries == TLU_MINIMAX ? &checker->plain : table,
                     samples, wrong);
    return true;
}

bool tlu_checker_sample(TluChecker *checker, const TluSlice *slice, uint32_t samples,
                        GError **error) {
    TluSampler sampler = sampler_of(checker);
    return tlu_sample_range(&sampler, (TluRange){slice->lo[0], slice->hi[0]}, samples, error);
}

void tlu_checker_allow(TluChecker *checker, uint64_t points) {
    checker->of_points->effort = 0;
    checker->of_points->allowance = points;
}

bool tlu_checker_is_spent(const TluChecker *checker) {
    return checker->of_points->effort > checker->of_points->allowance;
}

// A form is built once, by a unit that is given whole slices, so each method must stop itself.
static bool compare_form(TluChecker *checker, TluSlice *slice, TluTally *tally) {
    TluScanner *scanner = checker->of_points;
    if (checker->pairs && checker->needs_proof)
        tlu_pair_prover_start(checker->pairs, &checker->form, checker->params,
                              checker->cell->windows);
    checker->needs_proof = false;
    if (checker->pairs)
        return tlu_compare_pairs(checker->pairs, scanner, checker->params, &checker->subject, slice,
                                 tally);
    if (checker->prover)
        return tlu_compare_slice(scanner, &checker->subject, slice, tally);
    TluSlice front;
    uint64_t allowance = scanner->allowance;
    bool has_rest = tlu_slice_split(slice, allowance - MIN(scanner->effort, allowance), &front);
    uint64_t points = tlu_slice_points(&front);
    scanner->allowance = UINT64_MAX;
    tlu_compare_slice(scanner, &checker->subject, &front, tally);
    scanner->allowance = allowance;
    scanner->effort = has_rest ? allowance + 1 : scanner->effort + points;
    return !has_rest;
}

bool tlu_checker_judge(TluChecker *checker, const TluTable *table, TluSlice *slice,
                       TluTally *tally) {
    if (checker->info.kind == TLU_FORM_SITE)
        return compare_form(checker, slice, tally);
    checker->subject.table = table;
    if (checker->quotient.divisor)
        return tlu_compare_quotient(checker->of_points, &checker->quotient, &checker->subject,
                                    slice, tally);
    return tlu_compare_slice(checker->of_points, &checker->subject, slice, tally);
}
