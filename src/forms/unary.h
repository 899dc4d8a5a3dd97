// An integer function of one integer, held without a table of its inputs.
#pragma once

#include "src/tables/table.h"

// No product or sum of an affine function reaches 2^61 in magnitude, so int64 has room to spare.
enum { TLU_AFFINE_BITS = 61 };

// clamp((multiplier * x + offset) >> shift, outputs), with x first clamped to `inputs`.
typedef struct {
    TluRange inputs, outputs;
    int64_t multiplier, offset, shift;
} TluAffine;

// values[k], where k is how many of the thresholds are at most x.
typedef struct {
    uint32_t count;
    const int64_t *thresholds; // rising
    const int64_t *values;     // one more than those
} TluThresholds;

typedef struct {
    TluFormKind kind; // TLU_AFFINE or TLU_THRESHOLDS
    TluAffine affine;
    TluThresholds steps;
    TluRange range;   // holds all its values
    bool is_monotone; // rising or falling
} TluUnary;

// Inputs that all give one value.
typedef struct {
    TluRange inputs;
    int64_t value;
} TluLevel;

static inline int64_t tlu_affine_apply(const TluAffine *affine, int64_t x) {
    x = CLAMP(x, affine->inputs.lo, affine->inputs.hi);
    x = (affine->multiplier * x + affine->offset) >> affine->shift;
    return CLAMP(x, affine->outputs.lo, affine->outputs.hi);
}

// Whether the numbers are such as the above can take.
bool tlu_affine_is_sound(const TluAffine *affine);

// How many thresholds are at most x. The search starts from `near`, a number up to their count, and
// is quickest if that is nearly the answer.
uint32_t tlu_thresholds_reached(const TluThresholds *steps, int64_t x, uint32_t near);

bool tlu_is_monotone(const int64_t *values, uint32_t count);
TluUnary tlu_unary_of_affine(TluAffine affine);
TluUnary tlu_unary_of_thresholds(TluThresholds steps);

// In both of these `*cursor` remembers where the last search ended. It starts at 0.
static inline int64_t tlu_unary_apply(const TluUnary *unary, int64_t x, uint32_t *cursor) {
    if (unary->kind == TLU_AFFINE)
        return tlu_affine_apply(&unary->affine, x);
    return unary->steps.values[*cursor = tlu_thresholds_reached(&unary->steps, x, *cursor)];
}

// The level that x lies on.
TluLevel tlu_unary_level(const TluUnary *unary, int64_t x, uint32_t *cursor);

// The least and the greatest of its values on `inputs`.
TluRange tlu_unary_range(const TluUnary *unary, TluRange inputs);
