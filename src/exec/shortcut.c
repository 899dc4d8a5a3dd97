// Each line is put so low that floor(t) is never above the function, and 1 - sure is as much as it
// must be raised for floor(t) never to be below it. Where raising it changes nothing, it is right.
#include "src/exec/shortcut.h"

// Far more than float64 can err by, in the few steps that find a line and apply it.
static const double ROUNDING = 0x1p-48;

// The function is floor(slope * x + c), for some c between `low` and `high` that may depend on x.
// No term of that is above `reach` in magnitude, wherever the result is not clamped.
static TluShortcut between(double slope, double low, double high, TluRange range, double reach) {
    double margin = ROUNDING * (reach + fabs(low) + fabs(high) + 1);
    return (TluShortcut){slope, low - margin, (double)range.lo, (double)range.hi,
                         1 - (MAX(high - low, 0) + 2 * margin)};
}

// It is monotone, so clamping its input is the same as clamping its result. Half a unit of the
// numerator changes no result, and keeps t away from the integers.
static TluShortcut of_affine(const TluAffine *affine) {
    int64_t a = tlu_affine_apply(affine, affine->inputs.lo);
    int64_t b = tlu_affine_apply(affine, affine->inputs.hi);
    double slope = ldexp((double)affine->multiplier, (int)-affine->shift);
    double offset = ldexp((double)affine->offset + 0.5, (int)-affine->shift);
    double reach = (double)MAX(llabs(affine->inputs.lo), llabs(affine->inputs.hi));
    return between(slope, offset, offset, (TluRange){MIN(a, b), MAX(a, b)}, fabs(slope) * reach);
}

// The line is monotone as the steps are, so it is enough to look at both sides of each threshold.
static TluShortcut of_thresholds(const TluUnary *unary) {
    const int64_t *at = unary->steps.thresholds, *values = unary->steps.values;
    uint32_t count = unary->steps.count;
    TluRange range = {MIN(values[0], values[count]), MAX(values[0], values[count])};
    if (range.lo == range.hi)
        return (TluShortcut){0, 0, (double)range.lo, (double)range.lo, 1};
    bool rises = values[count] > values[0];
    double slope = count > 1 ? (double)(values[count] - values[1]) / (double)(at[count - 1] - at[0])
                   : rises   ? 1
                             : -1;
    double low = INFINITY, high = -INFINITY;
    for (uint32_t k = 0; k < count; k++) {
        double before = slope * (double)(at[k] - 1), after = slope * (double)at[k];
        low = MIN(low, (double)values[k + !rises] + 1 - (rises ? before : after));
        high = MAX(high, (double)values[k + rises] - (rises ? after : before));
    }
    double reach = fabs(slope) * (double)(MAX(llabs(at[0]), llabs(at[count - 1])) + 1);
    // If there is room between the two, a line in the middle is always right.
    return between(slope, MIN(low, (low + high) / 2), high, range, reach);
}

TluShortcut tlu_shortcut_of_unary(const TluUnary *unary) {
    return unary->kind == TLU_AFFINE ? of_affine(&unary->affine)
           : unary->is_monotone      ? of_thresholds(unary)
                                     : (TluShortcut){0};
}

// The schemes that round to nearest differ at ties, and the double one also by its first rounding.
TluShortcut tlu_shortcut_of_rebase(const TluRebase *rebase, double reach) {
    double slope = ldexp((double)rebase->multiplier, -rebase->shift);
    double offset =
        (double)rebase->zero + (rebase->scheme == TLU_BY_FLOOR ? ldexp(0.5, -rebase->shift) : 0.5);
    double doubt = rebase->scheme == TLU_BY_DOUBLE && rebase->shift > TLU_MANTISSA_BITS
                       ? ldexp(1, TLU_MANTISSA_BITS - rebase->shift)
                       : 0;
    return between(slope, offset - doubt, offset + doubt, (TluRange){rebase->lo, rebase->hi},
                   slope * reach);
}
