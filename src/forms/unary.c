#include "src/forms/unary.h"
#include "src/base/clones.h"

static bool is_range(TluRange range) {
    return range.lo <= range.hi && tlu_is_defined((double)range.lo) &&
           tlu_is_defined((double)range.hi);
}

bool tlu_affine_is_sound(const TluAffine *affine) {
    if (!is_range(affine->inputs) || !is_range(affine->outputs))
        return false;
    __int128 reach = MAX(MAX(-affine->inputs.lo, affine->inputs.hi), 1);
    __int128 most = tlu_distance(affine->multiplier, 0) * reach + tlu_distance(affine->offset, 0);
    return affine->shift >= 0 && affine->shift < TLU_AFFINE_BITS && !(most >> TLU_AFFINE_BITS);
}

// Takes doubling leaps away from `near` until it passes the answer, and then bisects.
uint32_t tlu_thresholds_reached(const TluThresholds *steps, int64_t x, uint32_t near) {
    const int64_t *thresholds = steps->thresholds;
    uint32_t least = near, most = near;
    for (uint32_t leap = 1; least > 0 && thresholds[least - 1] > x; leap *= 2) {
        most = least - 1;
        least -= MIN(leap, least);
    }
    for (uint32_t leap = 1; most < steps->count && thresholds[most] <= x; leap *= 2) {
        least = most + 1;
        most += MIN(leap, steps->count - most);
    }
    while (least < most) {
        uint32_t middle = least + (most - least) / 2;
        if (thresholds[middle] <= x)
            least = middle + 1;
        else
            most = middle;
    }
    return least;
}

TLU_VECTORISED static TluRange hull_of(const int64_t *values, size_t first, size_t last) {
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t k = first; k < last + 1; k++) {
        least = MIN(least, values[k]);
        most = MAX(most, values[k]);
    }
    return (TluRange){least, most};
}

TluUnary tlu_unary_of_affine(TluAffine affine) {
    return (TluUnary){TLU_AFFINE, affine, .range = affine.outputs, true};
}

TLU_VECTORISED bool tlu_is_monotone(const int64_t *values, uint32_t count) {
    int64_t rises = 0, falls = 0;
    for (size_t k = 1; k < count; k++) {
        rises |= values[k] > values[k - 1];
        falls |= values[k] < values[k - 1];
    }
    return !(rises && falls);
}

TluUnary tlu_unary_of_thresholds(TluThresholds steps) {
    return (TluUnary){TLU_THRESHOLDS, .steps = steps, hull_of(steps.values, 0, steps.count),
                      tlu_is_monotone(steps.values, steps.count + 1)};
}

// Returns the last input in the given direction, 1 or -1, that still gives the value at x.
static int64_t affine_level_end(const TluAffine *affine, int64_t x, int64_t value, int direction) {
    int64_t edge = direction > 0 ? affine->inputs.hi : affine->inputs.lo;
    if (tlu_affine_apply(affine, edge) == value)
        return direction > 0 ? INT64_MAX : INT64_MIN;
    // The value changes before the edge, so the sums below lie between those at x and at the edge.
    x = CLAMP(x, affine->inputs.lo, affine->inputs.hi);
    int64_t slope = affine->multiplier * direction, unit = INT64_C(1) << affine->shift;
    int64_t sum = affine->multiplier * x + affine->offset;
    return x + direction * (((slope > 0 ? (value + 1) * unit - 1 : value * unit) - sum) / slope);
}

TluLevel tlu_unary_level(const TluUnary *unary, int64_t x, uint32_t *cursor) {
    int64_t value = tlu_unary_apply(unary, x, cursor);
    if (unary->kind == TLU_AFFINE)
        return (TluLevel){{affine_level_end(&unary->affine, x, value, -1),
                           affine_level_end(&unary->affine, x, value, 1)},
                          value};
    const TluThresholds *steps = &unary->steps;
    return (TluLevel){{*cursor > 0 ? steps->thresholds[*cursor - 1] : INT64_MIN,
                       *cursor < steps->count ? steps->thresholds[*cursor] - 1 : INT64_MAX},
                      value};
}

// The line crosses from one level to the next where its sum passes a multiple of the unit, less a
// half.
TLU_VECTORISED static void guess_crossings(TluAffine affine, TluSlope slope, double *ends) {
    double unit = ldexp(1, (int)affine.shift), inverse = 1 / (double)affine.multiplier;
    double first =
        (double)(slope.start + (slope.direction > 0)) * unit - (double)affine.offset - 0.5;
    double step = (double)slope.direction * unit;
    for (int k = 0; k < slope.levels; k++)
        ends[k] = floor((first + k * step) * inverse);
}

TLU_VECTORISED static void guess_before(const int64_t *thresholds, int count, double *ends) {
    for (int k = 0; k < count; k++)
        ends[k] = (double)(thresholds[k] - 1);
}

bool tlu_unary_guess(const TluUnary *unary, const TluSlope *slope, double *ends) {
    if (unary->kind == TLU_AFFINE) {
        if (unary->affine.multiplier)
            guess_crossings(unary->affine, *slope, ends);
        return unary->affine.multiplier;
    }
    uint32_t first = tlu_thresholds_reached(&unary->steps, slope->inputs.lo, 0);
    if (unary->steps.count - first < (uint32_t)slope->levels)
        return false;
    guess_before(unary->steps.thresholds + first, slope->levels, ends);
    return true;
}

TluRange tlu_unary_range(const TluUnary *unary, TluRange inputs) {
    uint32_t first = 0, last = 0;
    int64_t a = tlu_unary_apply(unary, inputs.lo, &first);
    int64_t b = tlu_unary_apply(unary, inputs.hi, &last);
    return unary->is_monotone ? (TluRange){MIN(a, b), MAX(a, b)}
                              : hull_of(unary->steps.values, first, last);
}
