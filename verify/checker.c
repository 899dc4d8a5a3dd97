#include "verify/checker.h"

#include <string.h>

#include "src/forms/words.h"
#include "verify/composition.h"
#include "verify/forms/find.h"
#include "verify/forms/pairs.h"
#include "verify/prove.h"
#include "verify/quotient.h"
#include "verify/ramp.h"
#include "verify/reference.h"
#include "verify/rescale.h"

struct TluChecker {
    TluArena *arena;
    const TluKernel *kernel;
    const TluProgram *program;
    TluSiteInfo info;
    TluSubject subject;
    TluQuotient quotient;  // the function, if `prove` has it in closed form
    TluSampler sampler;    // holds the enumerator and the reference scanner
    TluScanner *by_kernel; // the prover under `prove`, and else the enumerator
    TluScanner *of_entries,
        *of_points;       // the method's scanners for a table's entries and for points
    TluScanner *of_ideal; // NULL unless distances are measured
    TluBinding binding;
    TluTableMaker *maker, *minimax_maker;
    // The current cell's tables, before and after minimax. `built` has no entries until it is made.
    TluTable plain, built;
    // The rest is for a form site.
    TluFinder *finder;    // made when the first form is built
    TluPairProver *pairs; // for a join under `prove`
    TluArena *form_arena;
    TluForm form;
    bool needs_proof; // `pairs` has not yet been given this form for this function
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
    TluArena *arena = tlu_arena_new();
    TluChecker *checker = tlu_new(arena, TluChecker, 1);
    const TluRebase *rescale = info->reference.scheme ? &info->reference : NULL;
    TluScanner *enumerator = rescale ? tlu_rescale_scanner_new(arena, rescale, tlu_rebase_apply)
                                     : tlu_enumerator_new(arena, kernel, program, info->reach);
    TluScanner *reference = rescale ? tlu_rescale_scanner_new(arena, rescale, tlu_ramp_apply)
                                    : tlu_reference_new(arena, program);
    *checker =
        (TluChecker){arena, kernel, program, *info, .subject = {&checker->info, .method = method}};
    checker->sampler = (TluSampler){enumerator, reference, &checker->info.indexing};
    checker->by_kernel = method == TLU_PROVE && !rescale
                             ? tlu_composition_new(arena, kernel, enumerator, info->reach)
                             : enumerator;
    checker->of_entries = method == TLU_REFERENCE ? reference : enumerator;
    checker->of_points = method == TLU_REFERENCE ? reference : checker->by_kernel;
    checker->maker = tlu_table_maker_new(arena);
    checker->minimax_maker = tlu_table_maker_new(arena);
    if (method == TLU_PROVE && info->kind == TLU_REBASE_SITE)
        checker->quotient = find_quotient(program, info);
    if (method == TLU_PROVE && info->kind == TLU_FORM_SITE && program->inputs > 1)
        checker->pairs = tlu_pair_prover_new(arena, kernel, program, info->reach);
    return checker;
}

void tlu_checker_set_ideal(TluChecker *checker, const TluProgram *ideal) {
    TluArena *arena = checker->arena;
    TluMethod method = checker->subject.method;
    TluScanner *scanner = method == TLU_REFERENCE ? tlu_reference_new(arena, ideal)
                                                  : tlu_enumerator_new(arena, checker->kernel,
                                                                       ideal, checker->info.reach);
    checker->of_ideal = method == TLU_PROVE ? tlu_prover_new(arena, scanner) : scanner;
}

void tlu_checker_free(TluChecker *checker) {
    if (!checker)
        return;
    tlu_arena_free(checker->form_arena);
    tlu_arena_free(checker->arena);
}

// What was proved of a form holds only for one function on one window.
static bool is_other_function(const TluChecker *checker, TluBinding binding) {
    TluBinding old = checker->binding;
    return !old.cell ||
           memcmp(old.params, binding.params, checker->program->params * sizeof(double)) != 0 ||
           memcmp(old.cell->windows, binding.cell->windows, sizeof binding.cell->windows) != 0;
}

void tlu_checker_bind(TluChecker *checker, TluBinding binding) {
    checker->needs_proof |= checker->pairs && is_other_function(checker, binding);
    checker->binding = binding;
    checker->subject.rebase = binding.rebase;
    if (checker->info.indexing.rules->clamps)
        checker->info.indexing = tlu_cell_indexing(binding.cell, checker->info.indexing);
    tlu_scanner_bind(checker->by_kernel, binding.params); // the enumerator shares its evaluator
    tlu_scanner_bind(checker->sampler.reference, binding.params);
    if (checker->of_ideal)
        tlu_scanner_bind(checker->of_ideal, binding.params);
    checker->built.entries = 0;
}

static bool make_tables(TluChecker *checker, TluScanner *of_entries, TluScanner *of_points,
                        GError **error) {
    const TluIndexing *indexing = &checker->info.indexing;
    if (!tlu_table_make(checker->maker, of_entries, indexing, &checker->plain, error))
        return false;
    const TluCell *cell = checker->binding.cell;
    checker->built = checker->plain;
    if (checker->info.entries == TLU_MINIMAX)
        checker->built = tlu_table_minimax(
            checker->minimax_maker, of_points, indexing,
            (TluRange[]){tlu_cell_domain(cell, 0), tlu_cell_domain(cell, 1)}, &checker->plain);
    return true;
}

bool tlu_checker_build(TluChecker *checker, TluTable *table, GError **error) {
    if (checker->info.kind == TLU_FORM_SITE) {
        if (!checker->finder)
            checker->finder =
                tlu_finder_new(checker->arena, checker->kernel, checker->program, &checker->info);
        *table = tlu_finder_find(checker->finder, checker->binding.params,
                                 checker->binding.cell->windows);
        return true;
    }
    bool is_built = make_tables(checker, checker->sampler.kernel, checker->by_kernel, error);
    *table = checker->built;
    return is_built;
}

bool tlu_checker_load(TluChecker *checker, const TluTable *table, GError **error) {
    if (checker->info.kind != TLU_FORM_SITE)
        return true;
    tlu_arena_free(checker->form_arena);
    checker->form_arena = tlu_arena_new();
    checker->subject.form = &checker->form;
    if (!tlu_form_read(checker->form_arena, table, &checker->form, error))
        return false;
    if (tlu_form_is_join(checker->form.kind) != (checker->program->inputs > 1))
        return tlu_bad_input(error, "its form and its function have different numbers of inputs");
    checker->needs_proof = true;
    return true;
}

bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error) {
    if (checker->info.kind == TLU_FORM_SITE)
        return tlu_sample_form(&checker->sampler, &checker->form, checker->binding.cell->windows,
                               samples, error);
    if ((!checker->built.entries || checker->of_entries != checker->sampler.kernel) &&
        !make_tables(checker, checker->of_entries, checker->of_points, NULL))
        return tlu_bad_input(error, "it has a table, but its function is undefined at every entry");
    TluTable fresh = checker->built;
    if (fresh.type != table->type || memcmp(fresh.data, table->data, tlu_table_bytes(table)) != 0)
        for (uint32_t entry = 0; entry < table->entries; entry++)
            tlu_compare_entry(table, entry, tlu_table_at(&fresh, entry), wrong);
    tlu_sample_table(&checker->sampler,
                     checker->info.entries == TLU_MINIMAX ? &checker->plain : table, samples,
                     wrong);
    return true;
}

bool tlu_checker_sample(TluChecker *checker, const TluSlice *slice, uint32_t samples,
                        GError **error) {
    return tlu_sample_range(&checker->sampler, (TluRange){slice->lo[0], slice->hi[0]}, samples,
                            error);
}

void tlu_checker_allow(TluChecker *checker, uint64_t points) {
    checker->of_points->effort = 0;
    checker->of_points->allowance = points;
}

bool tlu_checker_is_spent(const TluChecker *checker) {
    return checker->of_points->effort > checker->of_points->allowance;
}

// The task that builds a form is given whole slices, so every method must be able to stop early.
static bool compare_form(TluChecker *checker, TluSlice *slice, TluTally *tally) {
    TluScanner *scanner = checker->of_points;
    if (checker->pairs && checker->needs_proof)
        tlu_pair_prover_start(checker->pairs, &checker->form, checker->binding.params,
                              checker->binding.cell->windows);
    checker->needs_proof = false;
    if (checker->pairs)
        return tlu_compare_pairs(checker->pairs, scanner, &checker->subject, slice, tally);
    if (checker->subject.method == TLU_PROVE)
        return tlu_compare_slice(scanner, &checker->subject, slice, tally);
    TluSlice front;
    uint64_t allowance = scanner->allowance;
    bool has_rest = tlu_slice_split(slice, allowance - MIN(scanner->effort, allowance), &front);
    uint64_t points = tlu_slice_points(&front);
    tlu_compare_slice(scanner, &checker->subject, &front, tally);
    scanner->effort = has_rest ? allowance + 1 : scanner->effort + points;
    return !has_rest;
}

bool tlu_checker_compare(TluChecker *checker, const TluTable *table, TluSlice *slice,
                         TluTally *tally) {
    if (checker->info.kind == TLU_FORM_SITE)
        return compare_form(checker, slice, tally);
    checker->subject.table = table;
    if (checker->quotient.divisor)
        return tlu_compare_quotient(checker->of_points, &checker->quotient, &checker->subject,
                                    slice, tally);
    return tlu_compare_slice(checker->of_points, &checker->subject, slice, tally);
}

// The ideal function may leave the outputs that the site declares, and that is no fault.
void tlu_checker_measure(TluChecker *checker, TluSlice slice, TluDistance *distance) {
    if (!checker->of_ideal)
        return;
    g_auto(TluTally) found = {0};
    slice.output = (TluRange){-(int64_t)TLU_MAX_INTEGER, (int64_t)TLU_MAX_INTEGER};
    tlu_compare_slice(checker->of_ideal, &checker->subject, &slice, &found);
    tlu_distance_merge(distance,
                       (TluDistance){found.max_error, tlu_tally_inexact(&found), found.worst});
}
