#include "verify/forms/matches.h"

#include "verify/tally.h"

size_t tlu_match_block(TluMatcher *matcher, uint64_t max_error, const int64_t *inputs,
                       const double *values, size_t count) {
    const TluRange declared = matcher->declared;
    int64_t x = inputs[tlu_form_is_join(matcher->form->kind)], got[TLU_BLOCK];
    if (!tlu_range_has(matcher->limit, inputs[0]) || !tlu_range_has(matcher->limit, x) ||
        !tlu_range_has(matcher->limit, x + (int64_t)count - 1))
        return 0;
    tlu_form_apply_along(matcher->form, inputs, values, count, &matcher->cursor, got);
    size_t done = 0, exact = 0;
    for (; done < count && tlu_is_defined(values[done]); done++) {
        int64_t expected = (int64_t)values[done];
        uint64_t error = tlu_distance(expected, got[done]);
        if (error > max_error || !tlu_range_has(declared, expected) ||
            !tlu_range_has(declared, got[done]))
            break;
        if (error)
            matcher->histogram[tlu_bin_of(error)]++;
        else
            exact++;
    }
    matcher->histogram[0] += exact;
    return done;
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

void tlu_match_runs(TluMatcher *matcher, TluRunList *list) {
    const TluUnary unary = matcher->form->outer;
    TluRunList rest = *list;
    if (tlu_form_is_join(matcher->form->kind) || !tlu_range_has(matcher->limit, rest.first) ||
        !tlu_range_has(matcher->limit, rest.ends[rest.count - 1]) ||
        !tlu_range_has(matcher->declared, rest.start) ||
        !tlu_range_has(matcher->declared, rest.start + (int64_t)(rest.count - 1) * rest.direction))
        return;
    uint32_t cursor = matcher->cursor.outer;
    tlu_unary_apply(&unary, rest.first, &cursor);
    while (rest.count && (*rest.ends < rest.first ||
                          has_run(&unary, &cursor, (TluRange){rest.first, *rest.ends}, rest.start)))
        tlu_runs_skip(&rest, *rest.ends);
    matcher->histogram[0] += (uint64_t)(rest.first - list->first);
    matcher->cursor.outer = cursor;
    *list = rest;
}
