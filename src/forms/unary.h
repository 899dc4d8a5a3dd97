// An integer function of one integer, stored as a line or as thresholds instead of as a table.
#pragma once

#include "src/base/clones.h"
#include "src/tables/table.h"

// No product or sum of an affine function reaches 2^61 in magnitude, so int64 has room to spare.
enum { TLU_AFFINE_BITS = 61 };

// Computes clamp((multiplier * x + offset) >> shift, outputs), with x first clamped to `inputs`.
typedef struct {
    TluRange inputs, outputs;
    int64_t multiplier, offset, shift;
} TluAffine;

// Computes values[k], where k is the number of thresholds that are at most x.
typedef struct {
    uint32_t count;
    const int64_t *thresholds; // in rising order
    const int64_t *values;     // one more than there are thresholds
} TluThresholds;

typedef struct {
    TluFormKind kind; // TLU_AFFINE or TLU_THRESHOLDS
    TluAffine affine;
    TluThresholds steps;
    TluRange range;   // holds all its values
    bool is_monotone; // rising or falling
} TluUnary;

// A level is a range of inputs that all give one value.
typedef struct {
    TluRange inputs;
    int64_t value;
} TluLevel;

TLU_INLINE int64_t tlu_affine_apply(const TluAffine *affine, int64_t x) {
    x = CLAMP(x, affine->inputs.lo, affine->inputs.hi);
    x = (affine->multiplier * x + affine->offset) >> affine->shift;
    return CLAMP(x, affine->outputs.lo, affine->outputs.hi);
}

// Whether the fields are within the ranges that tlu_affine_apply can handle.
bool tlu_affine_is_sound(const TluAffine *affine);

// Counts the thresholds that are at most x. The search starts from `near`, which is at most their
// count, and is fastest if that is close to the answer.
uint32_t tlu_thresholds_reached(const TluThresholds *steps, int64_t x, uint32_t near);

bool tlu_is_monotone(const int64_t *values, uint32_t count);
TluUnary tlu_unary_of_affine(TluAffine affine);
TluUnary tlu_unary_of_thresholds(TluThresholds steps);

// Here and below, `*cursor` remembers where the latest search ended. It must start at 0.
static inline int64_t tlu_unary_apply(const TluUnary *unary, int64_t x, uint32_t *cursor) {
    if (unary->kind == TLU_AFFINE)
        return tlu_affine_apply(&unary->affine, x);
    return unary->steps.values[*cursor = tlu_thresholds_reached(&unary->steps, x, *cursor)];
}

// Returns the level that contains x.
TluLevel tlu_unary_level(const TluUnary *unary, int64_t x, uint32_t *cursor);

// Guesses the ends of a slope's levels, as a TluSink does, on the assumption that the slope is a
// part of this function. Returns false if it plainly is not.
bool tlu_unary_guess(const TluUnary *unary, const TluSlope *slope, double *ends);

// Returns the least and the greatest of its values on `inputs`.
TluRange tlu_unary_range(const TluUnary *unary, TluRange inputs);
