// The fixed-point arithmetic of gemmlowp, on which TFLite's kernels are built, as programs. A
// number is its raw integer, of 16 or 32 bits. Every value stays below 2^53, so float64 is exact.
#pragma once

#include "src/program/builder.h"

// floor(x / 2^bits), and the same rounded to nearest with ties up, or with ties away from zero.
TluRef tlu_emit_shift_down(TluBuilder *builder, TluRef x, int bits);
TluRef tlu_emit_shift_up(TluBuilder *builder, TluRef x, int bits);
TluRef tlu_emit_shift_away(TluBuilder *builder, TluRef x, int bits);

// x * 2^exponent, cut to a signed integer of that many bits.
TluRef tlu_emit_saturated(TluBuilder *builder, TluRef x, int exponent, int bits);

// a * (high * 2^16 + low) / 2^31, rounded to nearest with ties up. It is exact while |a| < 2^36.
TluRef tlu_emit_split_product(TluBuilder *builder, TluRef a, TluRef high, TluRef low);

// a * b / 2^(bits - 1), rounded in the same way.
TluRef tlu_emit_high_product(TluBuilder *builder, TluRef a, TluRef b, int bits);

// 2^n, where n is the number of leading zeros of x, as a positive 32-bit integer.
TluRef tlu_emit_headroom(TluBuilder *builder, TluRef x);

// The format of an argument. The results below have the same bits, and no integer bits.
typedef struct {
    int bits, integer_bits;
} TluFixedFormat;

// exp(x), for x <= 0.
TluRef tlu_emit_fixed_exp(TluBuilder *builder, TluRef x, TluFixedFormat format);

// 1 / (1 + x), for x from 0 to 1 with no integer bits.
TluRef tlu_emit_fixed_reciprocal(TluBuilder *builder, TluRef x, int bits);

TluRef tlu_emit_fixed_logistic(TluBuilder *builder, TluRef x, TluFixedFormat format);
TluRef tlu_emit_fixed_tanh(TluBuilder *builder, TluRef x, TluFixedFormat format);
