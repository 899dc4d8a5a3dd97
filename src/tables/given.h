// Someone else's table or thresholds, which `check` compares with a function.
#pragma once

#include "src/tables/index.h"

typedef enum {
    TLU_GIVEN_STEPS,  // the entry at or below x
    TLU_GIVEN_TOSA,   // linear between entries, with `shift` bits of fraction left in the result
    TLU_GIVEN_TFLITE, // the same, rounded to the entries' own units
    TLU_GIVEN_THRESHOLDS,
} TluGivenKind;

typedef struct {
    TluGivenKind kind;
    const int64_t *values; // entries, or thresholds in rising order
    uint32_t count;
    int shift;           // entries lie 2^shift inputs apart,
    int64_t first;       // starting at this one
    int64_t gain, start; // thresholds give start + gain * (how many are at most x)
} TluGiven;

// Inputs up to `end` that all give one value, or all overflow.
typedef struct {
    int64_t end, value;
    bool overflows;
} TluStretch;

// The stretch that starts at x.
TluStretch tlu_given_at(const TluGiven *given, int64_t x);
