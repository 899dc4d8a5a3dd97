#include "verify/samples.h"

#include <inttypes.h>

void tlu_compare_entry(const TluTable *table, uint32_t entry, int64_t expected, GArray *wrong) {
    TluWrongEntry found = {entry, expected, tlu_table_at(table, entry)};
    if (found.got != expected)
        g_array_append_val(wrong, found);
}

static double value_at(TluScanner *scanner, int64_t first, int64_t last) {
    double value;
    tlu_scan_values(scanner, &(TluLine){first, last, 1, 1}, &value);
    return value;
}

static double value_at_entry(TluScanner *scanner, const TluIndexing *indexing, uint32_t entry) {
    int64_t at[TLU_MAX_INPUTS] = {0};
    uint32_t last = indexing->count - 1;
    tlu_indexing_locate(indexing, entry, at);
    return value_at(scanner, tlu_index_point(indexing->rules[0], at[0]),
                    tlu_index_point(indexing->rules[last], at[last]));
}

static void sample_entry(const TluSampler *sampler, const TluTable *table, uint32_t entry,
                         GArray *wrong) {
    double value = value_at_entry(sampler->reference, sampler->indexing, entry);
    if (tlu_is_defined(value))
        tlu_compare_entry(table, entry, (int64_t)value, wrong);
    else if (tlu_is_defined(value_at_entry(sampler->kernel, sampler->indexing, entry)))
        g_array_append_vals(wrong, &(TluWrongEntry){entry, 0, tlu_table_at(table, entry)}, 1);
}

// A faulty kernel shows first where the table changes. So places are spread evenly over the part
// that is not flat, and the entries on both sides of the next change after each place are sampled.
void tlu_sample_table(const TluSampler *sampler, const TluTable *table, uint32_t samples,
                      GArray *wrong) {
    uint32_t last = table->entries - 1, first = tlu_table_run_end(table, 0, last),
             pairs = samples / 2;
    for (uint32_t k = 0; k < pairs; k++) {
        uint32_t place = first + (uint32_t)((uint64_t)(last - first) * k / pairs);
        uint32_t entry = tlu_table_run_end(table, place, last);
        sample_entry(sampler, table, entry < last ? entry : place, wrong);
        sample_entry(sampler, table, MIN(entry + 1, last), wrong);
    }
}

static bool sample_point(const TluSampler *sampler, int64_t first, int64_t last, GError **error) {
    double fast = value_at(sampler->kernel, first, last),
           exact = value_at(sampler->reference, first, last);
    return fast == exact || !(tlu_is_defined(fast) || tlu_is_defined(exact)) ||
           tlu_system_error(
               error,
               "at the input %" PRId64
               " the kernel gives %.17g, and should give %.17g; try TLUFORGE_ISA=scalar, and report this",
               last, fast, exact);
}

// As in a table, the samples lie on both sides of changes in the part that is not flat. The samples
// of a join are also spread over its first input.
bool tlu_sample_form(const TluSampler *sampler, const TluForm *form, const TluRange *windows,
                     uint32_t samples, GError **error) {
    uint32_t moving = sampler->indexing->count - 1, pairs = samples / 2;
    TluRange rows = windows[0], along = windows[moving];
    TluCursor cursor = {0};
    if (!moving) {
        TluLevel first = tlu_unary_level(&form->outer, along.lo, &cursor.outer);
        TluLevel last = tlu_unary_level(&form->outer, along.hi, &cursor.outer);
        along =
            first.inputs.hi < last.inputs.lo ? (TluRange){first.inputs.hi, last.inputs.lo} : along;
    }
    for (uint32_t k = 0; k < pairs; k++) {
        int64_t at[TLU_MAX_INPUTS] = {rows.lo + (rows.hi - rows.lo) / pairs * (pairs - k)};
        at[moving] = along.lo + (along.hi - along.lo) / pairs * k;
        int64_t end = MIN(tlu_form_stretch(form, at, moving, along.hi, &cursor).end, along.hi);
        if (!sample_point(sampler, at[0], end, error) ||
            !sample_point(sampler, at[0], MIN(end + 1, along.hi), error))
            return false;
    }
    return true;
}

bool tlu_sample_range(const TluSampler *sampler, TluRange inputs, uint32_t samples,
                      GError **error) {
    for (uint32_t k = 0; k < samples; k++)
        if (!sample_point(sampler, 0, inputs.lo + (inputs.hi - inputs.lo) / samples * k, error))
            return false;
    return true;
}
