// The loops copy what they read, because the compiler must otherwise assume that each store to the
// histogram could overwrite it.
#include "verify/fast_path.h"

#include "verify/tally.h"

// The largest error that a table's loops count. Up to there, an error is also the number of its
// bin.
static uint64_t tolerance(uint64_t max_error) {
    return MIN(max_error, TLU_FINE_BINS - 1);
}

static inline bool is_routine(TluRange declared, uint64_t max_error, int64_t expected,
                              int64_t got) {
    return tlu_distance(expected, got) <= max_error && tlu_range_has(declared, expected) &&
           tlu_range_has(declared, got);
}

// Whether a row of bytes, which is what a join of 8-bit tensors has, holds just those values.
TLU_VECTORISED static bool has_bytes(const uint8_t *row, int sign, TluRange declared,
                                     const double *values, size_t count) {
    double lo = (double)declared.lo, hi = (double)declared.hi;
    int64_t misses = 0;
    for (size_t i = 0; i < count; i++)
        misses |= (values[i] != (row[i] ^ sign) - sign) | (values[i] < lo) | (values[i] > hi);
    return !misses;
}

static size_t count_table_block(const TluFastPath own, uint64_t max_error, int64_t x,
                                const double *values, size_t count) {
    int64_t origin = own.first - tlu_index_range(own.rule).lo;
    if (own.table.type <= TLU_INT8 && !own.rule.shift && !own.rule.clamps &&
        has_bytes((const uint8_t *)own.table.data + origin + tlu_index_of(own.rule, x),
                  own.table.type == TLU_INT8 ? 0x80 : 0, own.declared, values, count)) {
        own.histogram[0] += count;
        return count;
    }
    size_t done = 0;
    for (; done < count && tlu_is_defined(values[done]); done++, x++) {
        int64_t got = tlu_table_at(&own.table, (uint32_t)(origin + tlu_index_of(own.rule, x)));
        if (!is_routine(own.declared, tolerance(max_error), (int64_t)values[done], got))
            break;
        own.histogram[tlu_distance((int64_t)values[done], got)]++;
    }
    return done;
}

size_t tlu_fast_path_block(TluFastPath *path, uint64_t max_error, int64_t x, const double *values,
                           size_t count) {
    if (!tlu_range_covers(path->inputs, (TluRange){x, x + (int64_t)count - 1}))
        return 0;
    if (!path->form)
        return count_table_block(*path, max_error, x, values, count);
    const TluRange declared = path->declared;
    int64_t inputs[] = {tlu_form_is_join(path->form->kind) ? path->fixed : x, x}, got[TLU_BLOCK];
    tlu_form_apply_along(path->form, inputs, values, count, &path->cursor, got);
    size_t done = 0, exact = 0;
    for (; done < count && tlu_is_defined(values[done]) &&
           is_routine(declared, max_error, (int64_t)values[done], got[done]);
         done++) {
        if ((int64_t)values[done] != got[done])
            path->histogram[tlu_bin_of(tlu_distance((int64_t)values[done], got[done]))]++;
        else
            exact++;
    }
    path->histogram[0] += exact;
    return done;
}

static TluRunList count_table_runs(const TluFastPath own, uint64_t max_error, TluRunList rest) {
    TluRange indices = tlu_index_range(own.rule);
    int64_t origin = own.first - indices.lo, got = 0, stretch_end = INT64_MIN;
    uint32_t entry = (uint32_t)(origin + tlu_index_of(own.rule, rest.first));
    while (rest.count) {
        if (rest.first > stretch_end) {
            got = tlu_table_at(&own.table, entry);
            if (!tlu_range_has(own.declared, got) ||
                tlu_distance(*rest.values, got) > tolerance(max_error))
                break; // before a search for the step's end, which the next call would repeat
            entry = tlu_table_run_end(&own.table, entry, (uint32_t)(origin + indices.hi));
            stretch_end = tlu_index_end(own.rule, entry++ - origin);
        }
        uint64_t error = tlu_distance(*rest.values, got);
        if (error > tolerance(max_error))
            break;
        int64_t end = MIN(*rest.ends, stretch_end);
        own.histogram[error] += (uint64_t)(end + 1 - rest.first);
        tlu_runs_skip(&rest, end);
    }
    return rest;
}

// An affine function is monotone, so it has a value on a whole run if it has it at both ends.
static bool has_run(const TluUnary *unary, uint32_t *cursor, TluRange run, int64_t value) {
    if (unary->kind == TLU_AFFINE)
        return tlu_affine_apply(&unary->affine, run.lo) == value &&
               tlu_affine_apply(&unary->affine, run.hi) == value;
    const TluThresholds *steps = &unary->steps;
    *cursor += *cursor < steps->count && steps->thresholds[*cursor] <= run.lo;
    return steps->values[*cursor] == value &&
           (*cursor == steps->count || steps->thresholds[*cursor] > run.hi);
}

// Whether the form makes each step of the list at the same place, between the same two values.
// `cursor` counts the thresholds up to the list's first input.
TLU_VECTORISED static bool has_steps(const TluUnary *unary, uint32_t cursor, TluRunList list) {
    const TluAffine affine = unary->affine;
    const int64_t *ends = list.ends, *values = list.values;
    size_t count = list.count - 1;
    int64_t differences = 0;
    if (unary->kind == TLU_AFFINE) {
        for (size_t k = 0; k < count; k++)
            differences |= (tlu_affine_apply(&affine, ends[k]) ^ values[k]) |
                           (tlu_affine_apply(&affine, ends[k] + 1) ^ values[k + 1]);
        return !differences && tlu_affine_apply(&affine, list.first) == values[0];
    }
    if (count > unary->steps.count - cursor)
        return false;
    const int64_t *thresholds = unary->steps.thresholds + cursor,
                  *own = unary->steps.values + cursor;
    for (size_t k = 0; k < count; k++)
        differences |= (thresholds[k] ^ (ends[k] + 1)) | (own[k] ^ values[k]);
    return !differences;
}

static TluRunList count_form_runs(TluFastPath *path, TluRunList rest) {
    const TluUnary unary = path->form->outer;
    int64_t first = rest.first;
    uint32_t cursor = path->cursor.outer;
    size_t steps = rest.count - 1;
    tlu_unary_apply(&unary, first, &cursor);
    if (steps && has_steps(&unary, cursor, rest)) {
        rest = (TluRunList){rest.ends[steps - 1] + 1, 1, rest.ends + steps, rest.values + steps,
                            rest.range};
        cursor += unary.kind == TLU_AFFINE ? 0 : (uint32_t)steps;
    }
    while (rest.count && has_run(&unary, &cursor, (TluRange){rest.first, *rest.ends}, *rest.values))
        tlu_runs_skip(&rest, *rest.ends);
    path->histogram[0] += (uint64_t)(rest.first - first);
    path->cursor.outer = cursor;
    return rest;
}

void tlu_fast_path_runs(TluFastPath *path, uint64_t max_error, TluRunList *list) {
    if (!tlu_range_covers(path->inputs, (TluRange){list->first, list->ends[list->count - 1]}) ||
        !tlu_range_covers(path->declared, list->range))
        return;
    if (!path->form)
        *list = count_table_runs(*path, max_error, *list);
    else if (!tlu_form_is_join(path->form->kind))
        *list = count_form_runs(path, *list);
}
