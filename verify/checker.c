#include "verify/checker.h"

#include <string.h>

#include "verify/prove.h"
#include "verify/reference.h"

const char *const TLU_METHODS[] = {"prove", "enumerate", "reference", NULL};

struct TluChecker {
    TluIndexing indexing;
    TluSweeper *enumerator, *reference, *prover; // the last only for its own method
    TluSweeper *of_entries, *of_points;          // each is one of the above
    TluTableMaker *maker;
    TluTable built; // by the kernel, for the parameters now bound; else it has no entries
};

TluChecker *tlu_checker_new(TluMethod method, const TluKernel *kernel, const TluProgram *program,
                            const TluIndexing *indexing) {
    TluChecker *checker = g_new(TluChecker, 1);
    *checker = (TluChecker){
        .indexing = *indexing,
        .enumerator = tlu_enumerator_new(kernel, program, tlu_indexing_reach(indexing)),
        .reference = tlu_reference_new(program),
        .maker = tlu_table_maker_new(),
    };
    checker->of_entries = method == TLU_REFERENCE ? checker->reference : checker->enumerator;
    if (method == TLU_PROVE)
        checker->prover = tlu_prover_new(kernel, program, tlu_indexing_reach(indexing));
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
    g_free(checker);
}

void tlu_checker_bind(TluChecker *checker, const double *params) {
    checker->enumerator->bind(checker->enumerator, params);
    checker->reference->bind(checker->reference, params);
    if (checker->prover)
        checker->prover->bind(checker->prover, params);
    checker->built.entries = 0;
}

bool tlu_checker_build(TluChecker *checker, TluTable *table, GError **error) {
    bool is_built = tlu_table_make(checker->maker, checker->enumerator, &checker->indexing,
                                   &checker->built, error);
    *table = checker->built;
    return is_built;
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

static double value_at_entry(TluSweeper *sweeper, const TluIndexing *indexing, uint32_t entry) {
    int64_t at[TLU_MAX_INPUTS] = {0};
    uint32_t last = indexing->count - 1;
    tlu_indexing_locate(indexing, entry, at);
    TluLine line = {at[0] * tlu_index_step(indexing->rules[0]),
                    at[last] * tlu_index_step(indexing->rules[last]), 1, 1};
    Catcher catcher = {{.run = catch_value}, 0};
    sweeper->sweep(sweeper, &line, &catcher.sink);
    return catcher.value;
}

static void sample_entry(const TluChecker *checker, const TluTable *table, uint32_t entry,
                         GArray *wrong) {
    double value = value_at_entry(checker->reference, &checker->indexing, entry);
    if (tlu_is_defined(value))
        compare_entry(table, entry, (int64_t)value, wrong);
    else if (tlu_is_defined(value_at_entry(checker->enumerator, &checker->indexing, entry)))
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

bool tlu_checker_audit(TluChecker *checker, const TluTable *table, uint32_t samples, GArray *wrong,
                       GError **error) {
    TluTable fresh = checker->built;
    if ((!fresh.entries || checker->of_entries != checker->enumerator) &&
        !tlu_table_make(checker->maker, checker->of_entries, &checker->indexing, &fresh, NULL))
        return tlu_bad_input(error, "it has a table, but its function is undefined at every entry");
    if (fresh.type != table->type || memcmp(fresh.data, table->data, tlu_table_bytes(table)) != 0)
        for (uint32_t entry = 0; entry < table->entries; entry++)
            compare_entry(table, entry, tlu_table_at(&fresh, entry), wrong);
    sample_table(checker, table, samples, wrong);
    return true;
}

void tlu_checker_allow(TluChecker *checker, uint64_t points) {
    checker->of_points->effort = 0;
    checker->of_points->allowance = points;
}

bool tlu_checker_is_spent(const TluChecker *checker) {
    return checker->of_points->effort > checker->of_points->allowance;
}

bool tlu_checker_judge(TluChecker *checker, const TluTable *table, TluSlice *slice,
                       TluTally *tally) {
    return tlu_judge(checker->of_points, &checker->indexing, table, slice, tally);
}
