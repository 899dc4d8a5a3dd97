#include "src/forms/form.h"

TluRange tlu_form_combine_ranges(TluFormKind kind, TluRange a, TluRange b) {
    TluRange hull = TLU_NO_RANGE;
    for (int corner = 0; corner < 4; corner++) {
        int64_t x = corner & 1 ? a.hi : a.lo, y = corner & 2 ? b.hi : b.lo;
        if (!tlu_is_defined(kind == TLU_SUM ? (double)x + (double)y : (double)x * (double)y))
            return TLU_NO_RANGE;
        int64_t value = tlu_form_combine(kind, x, y);
        hull = tlu_range_hull(hull, (TluRange){value, value});
    }
    return hull;
}

static int64_t term_at(const TluForm *form, uint32_t k, int64_t x, TluCursor *cursor) {
    return tlu_unary_apply(&form->terms[k], x, &cursor->terms[k]);
}

int64_t tlu_form_apply(const TluForm *form, const int64_t *inputs, TluCursor *cursor) {
    int64_t x = tlu_form_is_join(form->kind)
                    ? tlu_form_combine(form->kind, term_at(form, 0, inputs[0], cursor),
                                       term_at(form, 1, inputs[1], cursor))
                    : inputs[0];
    return tlu_unary_apply(&form->outer, x, &cursor->outer);
}

// Each of the next three functions replaces `values` with a unary function of them.
static void apply_affine(TluAffine affine, size_t count, int64_t *values) {
    for (size_t i = 0; i < count; i++)
        values[i] = tlu_affine_apply(&affine, values[i]);
}

// The values must be consecutive integers.
static void apply_rising(const TluUnary *unary, size_t count, uint32_t *cursor, int64_t *values) {
    if (unary->kind == TLU_AFFINE) {
        apply_affine(unary->affine, count, values);
        return;
    }
    const TluThresholds steps = unary->steps;
    uint32_t reached = tlu_thresholds_reached(&steps, *values, *cursor);
    uint32_t end = reached + (uint32_t)count - 1;
    if (reached && end <= steps.count && steps.thresholds[end - 1] == values[count - 1] &&
        steps.thresholds[reached - 1] == *values) { // each input is a threshold
        memcpy(values, steps.values + reached, count * sizeof *values);
        *cursor = end;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        reached += reached < steps.count && steps.thresholds[reached] <= values[i];
        values[i] = steps.values[reached];
    }
    *cursor = reached;
}

// If the outputs change by one at each threshold, a guess of the output names the run to try first.
static void apply_guessed(const TluThresholds *given, const double *guesses, size_t count,
                          uint32_t *cursor, int64_t *values) {
    const TluThresholds steps = *given;
    double first = (double)steps.values[0],
           direction = steps.values[steps.count] < steps.values[0] ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        double place = (guesses[i] - first) * direction;
        uint32_t run = place > 0 && place < steps.count ? (uint32_t)place : 0;
        if (!run || steps.thresholds[run - 1] > values[i] || steps.thresholds[run] <= values[i])
            run = *cursor = tlu_thresholds_reached(&steps, values[i], *cursor);
        values[i] = steps.values[run];
    }
}

void tlu_form_apply_along(const TluForm *form, const int64_t *inputs, const double *guesses,
                          size_t count, TluCursor *cursor, int64_t *values) {
    bool is_join = tlu_form_is_join(form->kind);
    for (size_t i = 0; i < count; i++)
        values[i] = inputs[is_join] + (int64_t)i;
    if (!is_join) {
        apply_rising(&form->outer, count, &cursor->outer, values);
        return;
    }
    apply_rising(&form->terms[1], count, &cursor->terms[1], values);
    int64_t fixed = term_at(form, 0, inputs[0], cursor);
    for (size_t i = 0; i < count; i++)
        values[i] = tlu_form_combine(form->kind, fixed, values[i]);
    if (form->outer.kind == TLU_AFFINE)
        apply_affine(form->outer.affine, count, values);
    else
        apply_guessed(&form->outer.steps, guesses, count, &cursor->outer, values);
}

TluStretch tlu_form_stretch(const TluForm *form, const int64_t *inputs, uint32_t moving,
                            int64_t last, TluCursor *cursor) {
    if (!tlu_form_is_join(form->kind)) {
        TluLevel level = tlu_unary_level(&form->outer, *inputs, &cursor->outer);
        return (TluStretch){level.inputs.hi, level.value, false};
    }
    const TluUnary *term = &form->terms[moving];
    TluLevel own = tlu_unary_level(term, inputs[moving], &cursor->terms[moving]);
    int64_t fixed = term_at(form, !moving, inputs[!moving], cursor);
    TluLevel level = tlu_unary_level(&form->outer, tlu_form_combine(form->kind, fixed, own.value),
                                     &cursor->outer);
    if (!term->is_monotone)
        return (TluStretch){own.inputs.hi, level.value, false};
    // A monotone term never comes back to a level of the outer function, so a galloping search
    // finds where it leaves: the leap doubles until it first fails, and is halved from then on.
    int64_t x = inputs[moving];
    for (int64_t leap = 1, grows = true; leap; leap = grows ? 2 * leap : leap / 2) {
        bool stays =
            leap <= last - x &&
            tlu_range_has(level.inputs, tlu_form_combine(form->kind, fixed,
                                                         term_at(form, moving, x + leap, cursor)));
        x += stays ? leap : 0;
        grows &= stays;
    }
    return (TluStretch){x, level.value, false};
}
