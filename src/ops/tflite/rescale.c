#include "src/ops/tflite/rescale.h"

#include "src/ops/tflite/fixed_point.h"

#include <math.h>

static const char LEFT_SHIFT[] = "the left shift in its rescale";

TluMultiplier tlu_lite_multiplier(TluSplice *splice, double ratio) {
    TluMultiplier it = {0};
    if (!(fabs(ratio) < 0x1p100))
        tlu_splice_fail(splice, TLU_BAD_INPUT,
                        "its scales have the ratio %g; calibrate the model again", ratio);
    else
        it.mantissa = llround(ldexp(frexp(ratio, &it.exponent), TLU_MANTISSA_BITS));
    if (it.mantissa == INT64_C(1) << TLU_MANTISSA_BITS)
        it = (TluMultiplier){it.mantissa / 2, it.exponent + 1};
    return it.exponent < -TLU_MANTISSA_BITS ? (TluMultiplier){0} : it;
}

TluRef tlu_lite_multiply(TluStaging *stage, TluRef x, TluMultiplier multiplier) {
    TluBuilder *builder = stage->builder;
    x = tlu_emit_with(builder, TLU_MUL, x, ldexp(1, MAX(multiplier.exponent, 0)));
    if (multiplier.exponent > 0)
        tlu_stage_hold(stage, x, 32, LEFT_SHIFT);
    x = tlu_emit_high_product(builder, x, tlu_emit_literal(builder, (double)multiplier.mantissa),
                              32);
    return tlu_emit_shift_away(builder, x, MAX(-multiplier.exponent, 0));
}

void tlu_lite_set_ideal(TluStaging *stage, TluRef y, double zero, TluRange range) {
    y = tlu_emit_with(stage->builder, TLU_ADD, tlu_emit_away(stage->builder, y), zero);
    tlu_stage_set_ideal(stage, tlu_emit_into(stage->builder, y, range));
}

TluRescaling tlu_lite_rescaling(TluSplice *splice, double ratio, TluLiteTensor output,
                                TluRange range) {
    return (TluRescaling){TLU_BY_DOUBLE, tlu_field_scalar(splice->graph->arena, ratio), output,
                          .range = range};
}

// A mantissa is split in two, since its product with a sum would not fit in a float64. The other
// two constants are powers of two.
enum { HIGH, LOW, BEFORE, AFTER, PARTS };
enum { REDUCED_LOW_BITS = 7 };

static void split(TluSplice *splice, TluMultiplier it, TluScheme scheme, double *parts) {
    bool is_reduced = scheme == TLU_BY_REDUCED;
    int low_bits = is_reduced ? REDUCED_LOW_BITS : 16, shift = 15 - it.exponent;
    int64_t mantissa = is_reduced ? tlu_reduced_multiplier(it.mantissa) : it.mantissa;
    tlu_lite_require(splice, !is_reduced || shift > low_bits,
                     "a multiplier below 128 for a sum of 64 bits");
    parts[HIGH] = (double)(mantissa >> low_bits);
    parts[LOW] = (double)(mantissa % (1 << low_bits));
    parts[BEFORE] = ldexp(1, is_reduced ? shift - 1 : MAX(it.exponent, 0));
    parts[AFTER] = ldexp(1, is_reduced ? low_bits - shift : MIN(it.exponent, 0));
}

static void find_parts(TluSplice *splice, const TluRescaling *how, TluValue **values) {
    TluField *fields[PARTS];
    for (int k = 0; k < PARTS; k++)
        fields[k] = tlu_tensor_new(splice->graph->arena, TLU_FLOAT64, &how->ratios->shape);
    for (int64_t i = 0; i < how->ratios->count && tlu_arena_check(splice->graph->arena, NULL);
         i++) {
        double parts[PARTS];
        split(splice,
              how->multiplier ? *how->multiplier
                              : tlu_lite_multiplier(splice, tlu_field_values(how->ratios)[i]),
              how->scheme, parts);
        for (int k = 0; k < PARTS; k++)
            tlu_field_values(fields[k])[i] = parts[k];
    }
    for (int k = 0; k < PARTS; k++)
        values[k] = tlu_splice_tensor(splice, fields[k]);
}

// The sum as int32 holds it, less any bits that a left shift by `factors` then loses. This is kept
// out of the site, whose function would otherwise not be monotone.
static TluValue *wrapped(TluSplice *splice, TluValue *sum, const TluField *factors) {
    TluTensor *integers = tlu_tensor_new(splice->graph->arena, TLU_INT64, &factors->shape);
    for (int64_t i = 0; i < integers->count; i++)
        ((int64_t *)integers->data)[i] = (int64_t)fmin(tlu_field_values(factors)[i], 0x1p31);
    TluStaging it = tlu_stage_start(splice, "int32");
    TluBuilder *builder = it.builder;
    TluRef x = tlu_stage_take(&it, sum),
           factor = tlu_stage_take(&it, tlu_splice_tensor(splice, integers));
    it.stage.only_wraps = true;
    tlu_stage_hold(&it, x, 32, "its sum");
    tlu_stage_hold(&it, tlu_emit2(builder, TLU_MUL, x, factor), 32, LEFT_SHIFT);
    TluRef half = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 0x1p31), factor),
           period = tlu_emit_with(builder, TLU_MUL, half, 2);
    TluRef turns =
        tlu_emit1(builder, TLU_FLOOR,
                  tlu_emit2(builder, TLU_DIV, tlu_emit2(builder, TLU_ADD, x, half), period));
    x = tlu_emit2(builder, TLU_SUB, x, tlu_emit2(builder, TLU_MUL, turns, period));
    x = tlu_emit2(builder, TLU_MAX, x, tlu_emit1(builder, TLU_NEG, half));
    return tlu_stage_compute(
        &it, tlu_emit2(builder, TLU_MIN, x, tlu_emit_with(builder, TLU_SUB, half, 1)), TLU_INT64);
}

static TluRef round_twice(TluBuilder *builder, TluRef x, const TluRef *parts) {
    x = tlu_emit_split_product(builder, tlu_emit2(builder, TLU_MUL, x, parts[BEFORE]), parts[HIGH],
                               parts[LOW]);
    return tlu_emit_away(builder, tlu_emit2(builder, TLU_MUL, x, parts[AFTER]));
}

// Beyond 2^44 these products would be inexact, so the function is left undefined there.
static TluRef round_reduced(TluBuilder *builder, TluRef x, const TluRef *parts) {
    x = tlu_emit_with(builder, TLU_AT_MOST, tlu_emit_with(builder, TLU_AT_LEAST, x, -0x1p44),
                      0x1p44);
    TluRef carry =
        tlu_emit2(builder, TLU_ADD, tlu_emit2(builder, TLU_MUL, x, parts[LOW]), parts[BEFORE]);
    TluRef carried = tlu_emit_shift_down(builder, carry, REDUCED_LOW_BITS);
    TluRef sum = tlu_emit2(builder, TLU_ADD, tlu_emit2(builder, TLU_MUL, x, parts[HIGH]), carried);
    return tlu_emit1(builder, TLU_FLOOR, tlu_emit2(builder, TLU_MUL, sum, parts[AFTER]));
}

TluValue *tlu_lite_rescale(TluSplice *splice, TluValue *x, TluRescaling how) {
    TluValue *values[PARTS];
    find_parts(splice, &how, values);
    if (!how.has_wide_sum)
        x = wrapped(splice, x,
                    how.scheme == TLU_BY_DOUBLE ? values[BEFORE]->tensor
                                                : tlu_field_scalar(splice->graph->arena, 1));
    TluStaging it = tlu_stage_start(splice, how.label);
    TluRef sum = tlu_stage_take(&it, x), parts[PARTS];
    TluRef y = tlu_emit2(it.builder, TLU_MUL, sum,
                         tlu_stage_take(&it, tlu_splice_tensor(splice, how.ratios)));
    tlu_lite_set_ideal(&it, y, how.output.zero, how.range);
    it.stage.is_rescale = true;
    it.stage.scheme = how.multiplier ? TLU_BY_TABLE : how.scheme;
    for (int k = 0; k < PARTS && how.scheme != TLU_BY_TFLITE; k++)
        parts[k] = tlu_stage_take(&it, values[k]);
    y = how.scheme == TLU_BY_TFLITE
            ? tlu_emit_away(it.builder, y)
            : (how.scheme == TLU_BY_REDUCED ? round_reduced : round_twice)(it.builder, sum, parts);
    y = tlu_emit_with(it.builder, TLU_ADD, y, how.output.zero);
    tlu_stage_hold(&it, y, 32, "the result of its rescale");
    return tlu_stage_site(&it, tlu_emit_into(it.builder, y, how.range), how.output.type);
}
