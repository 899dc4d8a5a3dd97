// SOFTMAX along the last axis: a table for exp, an exact sum, a reciprocal, and a product.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"
#include "src/ops/tflite/rescale.h"

#include <math.h>

static TluValue *along_row(TluSplice *splice, const char *op_type, TluValue *x, TluType type) {
    return tlu_splice(splice, op_type, TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_ints(splice, "axes", TLU_LIST(-1))), type,
                      .label = type == TLU_INT64 ? "sum" : "max");
}

// How far each element lies below the greatest in its row. Intervals cannot tell that it does.
static TluValue *gaps_of(TluSplice *splice, TluValue *x) {
    TluValue *greatest = along_row(splice, "ReduceMax", x, x->type);
    TluStaging it = tlu_stage_start(splice, "gap");
    TluRef most = tlu_stage_take(&it, greatest),
           gap = tlu_emit2(it.builder, TLU_SUB, most, tlu_stage_take(&it, x));
    return tlu_stage_compute(&it, tlu_emit_with(it.builder, TLU_MAX, gap, 0), TLU_INT64);
}

// 2^n, for a sum that has n leading zeros in 32 bits. The greatest element alone adds `least`.
static TluValue *headroom_of(TluSplice *splice, TluValue *sum, double least) {
    TluStaging it = tlu_stage_start(splice, "headroom");
    TluRef x = tlu_stage_take(&it, sum);
    tlu_stage_hold(&it, x, 32, "its sum of exponentials");
    return tlu_stage_compute(
        &it, tlu_emit_clamp(it.builder, tlu_emit_headroom(it.builder, x), 1, 0x1p31 / least),
        TLU_INT64);
}

enum { GAP_INTEGER_BITS = 5, SUM_INTEGER_BITS = 12 };

// exp(-beta * gap) with 31 bits of fraction, or 0 where its argument would not fit.
static TluValue *fixed_exps(TluSplice *splice, TluValue *gaps, double beta_times_scale) {
    const int fraction_bits = 31 - GAP_INTEGER_BITS;
    double ratio = fmin(ldexp(beta_times_scale, fraction_bits), INT32_MAX);
    tlu_lite_require(splice, ratio > 1, "beta times the input's scale to be above 2^-26");
    TluMultiplier multiplier = tlu_lite_multiplier(splice, splice->error ? 2 : ratio);
    double radius = floor(ldexp((1 << GAP_INTEGER_BITS) - 1, fraction_bits - multiplier.exponent));
    TluStaging it = tlu_stage_start(splice, "exp");
    TluRef gap = tlu_stage_take(&it, gaps),
           x = tlu_emit1(it.builder, TLU_NEG, tlu_emit_with(it.builder, TLU_MIN, gap, radius));
    x = tlu_emit_fixed_exp(it.builder, tlu_lite_multiply(&it, x, multiplier),
                           (TluFixedFormat){32, GAP_INTEGER_BITS});
    return tlu_stage_site(
        &it,
        tlu_emit2(it.builder, TLU_MUL, x, tlu_emit_with(it.builder, TLU_LESS_EQUAL, gap, radius)),
        TLU_INT32);
}

// From a sum of 512 on, the last shift of an 8-bit output would pass 31, and the kernel aborts.
static TluValue *below_abort(TluSplice *splice, TluValue *sum) {
    static const char RISK[] =
        "its exponentials can add up to 512 times the greatest, where SOFTMAX's reference kernel aborts; convert the model without that op, or give --allow-undefined to assume that they do not";
    const char *premise = tlu_arena_printf(
        splice->graph->arena,
        "The exponentials in the SOFTMAX '%s' add up to less than 512 times the greatest. Otherwise the reference kernel aborts.",
        splice->origin->name);
    return tlu_stage_within(splice, sum, tlu_splice_number(splice, TLU_INT64, 0x1p28 - 1), premise,
                            RISK);
}

static TluValue *fixed_reciprocal(TluSplice *splice, TluValue *sum, TluValue *headroom) {
    TluStaging it = tlu_stage_start(splice, "reciprocal");
    TluRef x = tlu_stage_take(&it, sum);
    x = tlu_emit_with(it.builder, TLU_SUB,
                      tlu_emit2(it.builder, TLU_MUL, x, tlu_stage_take(&it, headroom)), 0x1p31);
    return tlu_stage_compute(
        &it, tlu_emit_fixed_reciprocal(it.builder, tlu_emit_clamp(it.builder, x, 0, INT32_MAX), 32),
        TLU_INT64);
}

// The kernel takes the output to span [0, 1), whatever its scale and zero point say.
static TluValue *softmax_of_bytes(TluSplice *splice, TluValue *gaps, double beta_times_scale,
                                  TluType type) {
    TluValue *exps = fixed_exps(splice, gaps, beta_times_scale);
    TluStaging it = tlu_stage_start(splice, "term");
    TluValue *terms = tlu_stage_compute(
        &it, tlu_emit_shift_up(it.builder, tlu_stage_take(&it, exps), SUM_INTEGER_BITS), TLU_INT32);
    TluValue *sum = along_row(splice, "ReduceSum", terms, TLU_INT64),
             *headroom = headroom_of(splice, sum, 0x1p19);
    TluValue *reciprocal = fixed_reciprocal(
        splice, tlu_type_bits(type) == 8 ? below_abort(splice, sum) : sum, headroom);
    it = tlu_stage_start(splice, NULL);
    TluRef x = tlu_stage_take(&it, exps);
    x = tlu_emit_high_product(it.builder, x, tlu_stage_take(&it, reciprocal), 32);
    TluRef power = tlu_stage_take(&it, headroom);
    x = tlu_emit2(it.builder, TLU_MUL, tlu_emit_clamp(it.builder, x, 0, INT32_MAX), power);
    x = tlu_emit_shift_up(it.builder, x, 31 + SUM_INTEGER_BITS - tlu_type_bits(type));
    return tlu_stage_compute(
        &it,
        tlu_emit_into(it.builder, tlu_emit_with(it.builder, TLU_ADD, x, tlu_type_min(type)),
                      tlu_lite_type_range(type)),
        type);
}

// A table of 513 entries of int16, for exp on [-10, 0] or for 1 / (1 + x) on [0, 1].
enum { TABLE_STEPS = 512, STEP_BITS = 7 };

static TluRef table_sample(TluBuilder *builder, TluRef index, double offset, bool is_exp) {
    TluRef x = tlu_emit_with(builder, TLU_DIV, tlu_emit_with(builder, TLU_ADD, index, offset),
                             TABLE_STEPS);
    if (is_exp)
        return tlu_emit_with(
            builder, TLU_MUL,
            tlu_emit1(builder, TLU_EXP,
                      tlu_emit_with(builder, TLU_SUB, tlu_emit_with(builder, TLU_MUL, x, 10), 10)),
            0x1p15);
    TluRef divisor = tlu_emit_with(builder, TLU_ADD, x, 1);
    return tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 0x1p15), divisor);
}

// Each entry but the last is moved by half of the error in the middle of its step.
static TluRef table_entry(TluBuilder *builder, TluRef index, double offset, bool is_exp) {
    TluRef own = tlu_emit_away(builder, table_sample(builder, index, offset, is_exp));
    TluRef chord = tlu_emit_shift_away(
        builder, tlu_emit2(builder, TLU_ADD, table_sample(builder, index, offset + 1, is_exp), own),
        1);
    TluRef error =
        tlu_emit2(builder, TLU_SUB, chord,
                  tlu_emit_away(builder, table_sample(builder, index, offset + 0.5, is_exp)));
    error = tlu_emit2(builder, TLU_MUL, error,
                      tlu_emit_with(builder, TLU_LESS, index, TABLE_STEPS - offset));
    return tlu_emit_with(builder, TLU_MIN,
                         tlu_emit2(builder, TLU_SUB, own, tlu_emit_shift_away(builder, error, 1)),
                         INT16_MAX);
}

// `place` runs from 0 to 65535 along the table.
static TluValue *look_up(TluStaging *stage, TluRef place, bool is_exp) {
    TluBuilder *builder = stage->builder;
    place = tlu_emit_clamp(builder, place, 0, UINT16_MAX);
    TluRef index = tlu_emit_shift_down(builder, place, STEP_BITS),
           first = table_entry(builder, index, 0, is_exp);
    TluRef fraction =
        tlu_emit2(builder, TLU_SUB, place, tlu_emit_with(builder, TLU_MUL, index, 1 << STEP_BITS));
    TluRef rise =
        tlu_emit2(builder, TLU_MUL, fraction,
                  tlu_emit2(builder, TLU_SUB, table_entry(builder, index, 1, is_exp), first));
    return tlu_stage_site(stage,
                          tlu_emit_clamp(builder,
                                         tlu_emit2(builder, TLU_ADD, first,
                                                   tlu_emit_shift_up(builder, rise, STEP_BITS)),
                                         0, INT16_MAX),
                          TLU_INT16);
}

static TluValue *table_reciprocal(TluSplice *splice, TluValue *sum, TluValue *headroom) {
    TluStaging it = tlu_stage_start(splice, "mantissa");
    TluRef x = tlu_stage_take(&it, sum);
    x = tlu_emit_shift_up(it.builder,
                          tlu_emit2(it.builder, TLU_MUL, x, tlu_stage_take(&it, headroom)), 15);
    TluValue *mantissa = tlu_stage_compute(
        &it,
        tlu_emit_clamp(it.builder, tlu_emit_with(it.builder, TLU_SUB, x, 0x1p16), 0, UINT16_MAX),
        TLU_INT64);
    it = tlu_stage_start(splice, "reciprocal");
    return look_up(&it, tlu_stage_take(&it, mantissa), false);
}

static TluValue *softmax_of_int16(TluSplice *splice, TluValue *gaps, double beta_times_scale) {
    TluStaging it = tlu_stage_start(splice, "exp");
    TluRef x = tlu_emit1(it.builder, TLU_NEG, tlu_stage_take(&it, gaps));
    x = tlu_lite_multiply(&it, x,
                          tlu_lite_multiplier(splice, beta_times_scale / (10.0 / UINT16_MAX)));
    TluValue *exps = look_up(&it, tlu_emit_with(it.builder, TLU_ADD, x, UINT16_MAX), true);
    TluValue *sum = along_row(splice, "ReduceSum", exps, TLU_INT64),
             *headroom = headroom_of(splice, sum, 0x1p14);
    TluValue *reciprocal = table_reciprocal(splice, sum, headroom);
    it = tlu_stage_start(splice, NULL);
    x = tlu_stage_take(&it, exps);
    x = tlu_emit2(it.builder, TLU_MUL, x, tlu_stage_take(&it, reciprocal));
    x = tlu_emit_shift_up(it.builder,
                          tlu_emit2(it.builder, TLU_MUL, x, tlu_stage_take(&it, headroom)), 31);
    return tlu_stage_compute(&it, tlu_emit_with(it.builder, TLU_MIN, x, INT16_MAX), TLU_INT16);
}

TluValue *tlu_lite_softmax(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output(splice);
    double beta = tlu_node_float(node, "beta", 0);
    if (y.type != TLU_INT16 || tlu_type_bits(x.type) != 8)
        tlu_lite_output_like(splice, x);
    TluValue *gaps = gaps_of(splice, x.value);
    return x.type == TLU_INT16 ? softmax_of_int16(splice, gaps, beta * x.scale)
                               : softmax_of_bytes(splice, gaps, beta * x.scale, y.type);
}
