#include "src/ops/tflite/fixed_point.h"

#include "src/ops/stage.h"

#include <math.h>

static TluRef times_power(TluBuilder *builder, TluRef x, int exponent) {
    return tlu_emit_with(builder, TLU_MUL, x, ldexp(1, exponent));
}

TluRef tlu_emit_shift_down(TluBuilder *builder, TluRef x, int bits) {
    return tlu_emit1(builder, TLU_FLOOR, times_power(builder, x, -bits));
}

TluRef tlu_emit_shift_up(TluBuilder *builder, TluRef x, int bits) {
    return bits ? tlu_emit_shift_down(builder,
                                      tlu_emit_with(builder, TLU_ADD, x, ldexp(1, bits - 1)), bits)
                : x;
}

TluRef tlu_emit_shift_away(TluBuilder *builder, TluRef x, int bits) {
    return bits ? tlu_emit_away(builder, times_power(builder, x, -bits)) : x;
}

static double greatest(int bits) {
    return ldexp(1, bits - 1) - 1;
}

TluRef tlu_emit_saturated(TluBuilder *builder, TluRef x, int exponent, int bits) {
    return tlu_emit_clamp(builder, times_power(builder, x, exponent), -greatest(bits) - 1,
                          greatest(bits));
}

// Flooring the low part first changes nothing, since the rest of the sum is an integer.
TluRef tlu_emit_split_product(TluBuilder *builder, TluRef a, TluRef high, TluRef low) {
    TluRef carry = tlu_emit_with(builder, TLU_ADD, tlu_emit2(builder, TLU_MUL, a, low), 0x1p30);
    TluRef carried = tlu_emit_shift_down(builder, carry, 16);
    TluRef sum = tlu_emit2(builder, TLU_ADD, tlu_emit2(builder, TLU_MUL, a, high), carried);
    return tlu_emit_shift_down(builder, sum, 15);
}

// Both parts of b have its sign, so that intervals can tell that the product is monotone in a.
TluRef tlu_emit_high_product(TluBuilder *builder, TluRef a, TluRef b, int bits) {
    if (bits == 16)
        return tlu_emit_shift_up(builder, tlu_emit2(builder, TLU_MUL, a, b), 15);
    TluRef high = tlu_emit1(builder, TLU_TRUNC, times_power(builder, b, -16));
    return tlu_emit_split_product(builder, a, high,
                                  tlu_emit2(builder, TLU_SUB, b, times_power(builder, high, 16)));
}

TluRef tlu_emit_headroom(TluBuilder *builder, TluRef x) {
    TluRef power = tlu_emit_literal(builder, 1);
    for (int zeros = 16; zeros > 0; zeros /= 2) {
        TluRef has_room = tlu_emit_with(builder, TLU_LESS, tlu_emit2(builder, TLU_MUL, x, power),
                                        ldexp(1, 32 - zeros));
        power = tlu_emit_select(builder, has_room, times_power(builder, power, zeros), power);
    }
    return power;
}

// gemmlowp rounds each constant to 32 bits, and from there to 16.
static TluRef constant(TluBuilder *builder, double value, TluFixedFormat format) {
    return tlu_emit_literal(
        builder, round(ldexp(round(ldexp(value, 31 - format.integer_bits)), format.bits - 32)));
}

static TluRef times_exp(TluBuilder *builder, TluRef x, double exponent, int bits) {
    double factor = tlu_primitive_apply(TLU_EXP, exponent, 0, 0);
    return tlu_emit_high_product(builder, x, constant(builder, factor, (TluFixedFormat){bits, 0}),
                                 bits);
}

// exp(a) for a in [-1/4, 0), by the Taylor series around -1/8 up to its fourth power.
static TluRef exp_near_zero(TluBuilder *builder, TluRef a, int bits) {
    TluFixedFormat fraction = {bits, 0};
    TluRef x = tlu_emit_with(builder, TLU_ADD, a, ldexp(1, bits - 4));
    TluRef square = tlu_emit_high_product(builder, x, x, bits);
    TluRef fourth = tlu_emit_high_product(builder, square, square, bits);
    TluRef cube = tlu_emit_high_product(builder, square, x, bits);
    TluRef sum = tlu_emit2(builder, TLU_ADD, tlu_emit_shift_away(builder, fourth, 2), cube);
    sum = tlu_emit_high_product(builder, sum, constant(builder, 1.0 / 3, fraction), bits);
    sum = tlu_emit_shift_away(builder, tlu_emit2(builder, TLU_ADD, sum, square), 1);
    sum = times_exp(builder, tlu_emit2(builder, TLU_ADD, x, sum), -0.125, bits);
    sum = tlu_emit2(builder, TLU_ADD, sum,
                    constant(builder, tlu_primitive_apply(TLU_EXP, -0.125, 0, 0), fraction));
    return tlu_emit_saturated(builder, sum, 0, bits);
}

// x is a whole number of quarters below some a in [-1/4, 0). Each bit of that number, up to the one
// for 16, brings in a factor of its own. Below -32 the result is 0.
TluRef tlu_emit_fixed_exp(TluBuilder *builder, TluRef x, TluFixedFormat format) {
    enum { FACTORS = 7 };
    int bits = format.bits, quarter = bits - 3 - format.integer_bits;
    TluRef above = tlu_emit_with(builder, TLU_ADD, tlu_emit_shift_down(builder, x, quarter), 1);
    TluRef a = tlu_emit2(builder, TLU_SUB, x, times_power(builder, above, quarter));
    TluRef result = exp_near_zero(builder, times_power(builder, a, format.integer_bits), bits);
    TluRef quarters = tlu_emit1(builder, TLU_NEG, above);
    for (int bit = 0; bit < MIN(format.integer_bits + 2, FACTORS); bit++) {
        TluRef rest = tlu_emit_shift_down(builder, quarters, 1);
        TluRef is_set = tlu_emit2(builder, TLU_SUB, quarters, times_power(builder, rest, 1));
        result = tlu_emit_select(builder, is_set,
                                 times_exp(builder, result, -ldexp(1, bit - 2), bits), result);
        quarters = rest;
    }
    if (format.integer_bits > 5)
        result = tlu_emit2(builder, TLU_MUL, result,
                           tlu_emit2(builder, TLU_LESS_EQUAL, constant(builder, -32, format), x));
    result = tlu_emit_select(builder, x, result, tlu_emit_literal(builder, greatest(bits)));
    return tlu_emit_clamp(builder, result, 0, greatest(bits));
}

// 2 / (1 + x), with two integer bits, by three steps of Newton's method from a linear guess.
static TluRef twice_reciprocal(TluBuilder *builder, TluRef x, int bits) {
    TluFixedFormat format = {bits, 2};
    TluRef half = tlu_emit_shift_up(builder, tlu_emit_with(builder, TLU_ADD, x, greatest(bits)), 1);
    TluRef y = tlu_emit_high_product(builder, half, constant(builder, -32.0 / 17, format), bits);
    y = tlu_emit2(builder, TLU_ADD, y, constant(builder, 48.0 / 17, format));
    for (int step = 0; step < 3; step++) {
        TluRef product = tlu_emit_high_product(builder, half, y, bits);
        TluRef gap = tlu_emit2(builder, TLU_SUB, constant(builder, 1, format), product);
        y = tlu_emit2(
            builder, TLU_ADD, y,
            tlu_emit_saturated(builder, tlu_emit_high_product(builder, y, gap, bits), 2, bits));
    }
    return y;
}

TluRef tlu_emit_fixed_reciprocal(TluBuilder *builder, TluRef x, int bits) {
    return tlu_emit_clamp(builder, times_power(builder, twice_reciprocal(builder, x, bits), 1), 0,
                          greatest(bits));
}

static TluRef exp_of_minus_size(TluBuilder *builder, TluRef x, TluFixedFormat format) {
    return tlu_emit_fixed_exp(builder, tlu_emit1(builder, TLU_NEG, tlu_emit1(builder, TLU_ABS, x)),
                              format);
}

// f(x), given f(|x|), for a function in which f(-x) is `total` - f(x).
static TluRef mirrored(TluBuilder *builder, TluRef x, TluRef value, double total, double at_zero) {
    TluRef opposite = tlu_emit2(builder, TLU_SUB, tlu_emit_literal(builder, total), value);
    value = tlu_emit_select(builder, tlu_emit_with(builder, TLU_LESS, x, 0), opposite, value);
    return tlu_emit_select(builder, x, value, tlu_emit_literal(builder, at_zero));
}

TluRef tlu_emit_fixed_logistic(TluBuilder *builder, TluRef x, TluFixedFormat format) {
    TluRef value =
        tlu_emit_fixed_reciprocal(builder, exp_of_minus_size(builder, x, format), format.bits);
    return mirrored(builder, x, value, greatest(format.bits), ldexp(1, format.bits - 2));
}

// With one more integer bit, the same raw integer stands for 2x.
TluRef tlu_emit_fixed_tanh(TluBuilder *builder, TluRef x, TluFixedFormat format) {
    int bits = format.bits;
    TluRef y = exp_of_minus_size(builder, x, (TluFixedFormat){bits, format.integer_bits + 1});
    y = tlu_emit_with(builder, TLU_SUB, twice_reciprocal(builder, y, bits), ldexp(1, bits - 3));
    y = tlu_emit_clamp(builder, times_power(builder, y, 2), -greatest(bits), greatest(bits));
    return mirrored(builder, x, y, 0, 0);
}
