#include "src/tables/given.h"

#include "src/tables/rebase.h"

// The inputs that a table has entries for.
static TluRange domain_of(const TluGiven *given) {
    int64_t intervals = given->count - (given->kind != TLU_GIVEN_STEPS);
    return (TluRange){given->first, given->first + (intervals << given->shift) - 1};
}

static TluStretch count_reached(const TluGiven *given, int64_t x) {
    uint32_t reached = 0;
    for (uint32_t beyond = given->count; reached < beyond;) {
        uint32_t middle = reached + (beyond - reached) / 2;
        if (given->values[middle] <= x)
            reached = middle + 1;
        else
            beyond = middle;
    }
    return (TluStretch){reached < given->count ? given->values[reached] - 1 : INT64_MAX,
                        given->start + given->gain * reached, false};
}

TluStretch tlu_given_at(const TluGiven *given, int64_t x) {
    if (given->kind == TLU_GIVEN_THRESHOLDS)
        return count_reached(given, x);
    TluRange domain = domain_of(given);
    if (x < domain.lo || x > domain.hi)
        return (TluStretch){x < domain.lo ? domain.lo - 1 : INT64_MAX, .overflows = true};
    int64_t stride = INT64_C(1) << given->shift, fraction = (x - domain.lo) % stride;
    const int64_t *entry = &given->values[(x - domain.lo) / stride];
    if (given->kind == TLU_GIVEN_STEPS)
        return (TluStretch){x - fraction + stride - 1, entry[0], false};
    int64_t slope = entry[1] - entry[0], sum = entry[0] * stride + slope * fraction;
    // Both keep the slope in an int16.
    return (TluStretch){
        x, given->kind == TLU_GIVEN_TOSA ? sum : (int64_t)tlu_shift_up(sum, given->shift),
        slope < INT16_MIN || slope > INT16_MAX};
}
