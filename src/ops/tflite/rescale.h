// How TFLite's kernels multiply an integer by a real number.
#pragma once

#include "src/ops/tflite/tensors.h"

// It stands for mantissa * 2^(exponent - 31).
typedef struct {
    int64_t mantissa;
    int exponent;
} TluMultiplier;

// A ratio too small for any shift becomes 0. One that is not finite fails the splice.
TluMultiplier tlu_lite_multiplier(TluSplice *splice, double ratio);

// Emits x times the multiplier, with double rounding. The stage holds x's left shift in 32 bits.
TluRef tlu_lite_multiply(TluStaging *stage, TluRef x, TluMultiplier multiplier);

// Emits the ideal function: y rounded once, moved to the output's zero point, and clamped.
void tlu_lite_set_ideal(TluStaging *stage, TluRef y, double zero, TluRange range);

typedef struct {
    // TLU_BY_DOUBLE and TLU_BY_REDUCED use a multiplier. TLU_BY_TFLITE multiplies in float64.
    TluScheme scheme;
    const TluField *ratios; // one, or one for each channel of the last axis
    TluLiteTensor output;   // its scale is not used
    TluRange range;
    bool has_wide_sum;               // the kernel sums in 64 bits, and not in 32
    const TluMultiplier *multiplier; // if the kernel has not derived it from the ratio
    const char *label;
} TluRescaling;

// A rescaling by one ratio, with double rounding.
TluRescaling tlu_lite_rescaling(TluSplice *splice, double ratio, TluLiteTensor output,
                                TluRange range);

// The site that computes clamp(x * ratio + zero).
TluValue *tlu_lite_rescale(TluSplice *splice, TluValue *x, TluRescaling how);
