#include "verify/subject.h"

#include "verify/ramp.h"

const char *const TLU_METHODS[] = {"prove", "enumerate", "reference", NULL};

static TluStretch rebase_at(const TluSubject *subject, int64_t x, int64_t last) {
    TluRebase rebase = *subject->rebase;
    if (subject->method == TLU_REFERENCE)
        return (TluStretch){x, tlu_ramp_apply(&rebase, x), false};
    int64_t value = tlu_rebase_apply(&rebase, x);
    // A rebase never falls, so `prove` can find the end of the stretch by a galloping search.
    for (int64_t leap = subject->method == TLU_PROVE, grows = true; leap;
         leap = grows ? 2 * leap : leap / 2) {
        bool stays = leap <= last - x && tlu_rebase_apply(&rebase, x + leap) == value;
        x += stays ? leap : 0;
        grows &= stays;
    }
    while (x < last && tlu_rebase_apply(&rebase, x + 1) == value)
        x++;
    return (TluStretch){x, value, false};
}

static TluStretch given_thresholds_at(const TluGiven *given, int64_t x, uint32_t *cursor) {
    TluThresholds steps = {given->count, .thresholds = given->values};
    uint32_t reached = *cursor = tlu_thresholds_reached(&steps, x, *cursor);
    return (TluStretch){reached < given->count ? given->values[reached] - 1 : INT64_MAX,
                        given->start + given->gain * reached, false};
}

static TluStretch given_table_at(const TluGiven *given, int64_t x) {
    int64_t intervals = given->count - (given->kind != TLU_GIVEN_STEPS);
    TluRange domain = {given->first, given->first + (intervals << given->shift) - 1};
    if (!tlu_range_has(domain, x))
        return (TluStretch){x < domain.lo ? domain.lo - 1 : INT64_MAX, .overflows = true};
    int64_t stride = INT64_C(1) << given->shift, fraction = (x - domain.lo) % stride;
    const int64_t *entry = &given->values[(x - domain.lo) / stride];
    if (given->kind == TLU_GIVEN_STEPS)
        return (TluStretch){x - fraction + stride - 1, entry[0], false};
    int64_t slope = entry[1] - entry[0], sum = entry[0] * stride + slope * fraction;
    // Both TOSA and TFLite keep the slope in an int16.
    return (TluStretch){
        x, given->kind == TLU_GIVEN_TOSA ? sum : (int64_t)tlu_shift_up(sum, given->shift),
        slope < INT16_MIN || slope > INT16_MAX};
}

TluStretch tlu_subject_stretch(const TluSubject *subject, const int64_t *inputs, uint32_t moving,
                               int64_t last, TluCursor *cursor) {
    const TluGiven *given = &subject->info->given;
    if (subject->info->kind == TLU_REBASE_SITE)
        return rebase_at(subject, *inputs, last);
    if (subject->info->kind == TLU_GIVEN_SITE)
        return given->kind == TLU_GIVEN_THRESHOLDS
                   ? given_thresholds_at(given, *inputs, &cursor->outer)
                   : given_table_at(given, *inputs);
    if (subject->method == TLU_REFERENCE) // it trusts no search for the end of a stretch
        return (TluStretch){inputs[moving], tlu_form_apply(subject->form, inputs, cursor), false};
    return tlu_form_stretch(subject->form, inputs, moving, last, cursor);
}
