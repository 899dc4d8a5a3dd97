// The activations that are linear in pieces, or nearly.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"
#include "src/ops/tflite/rescale.h"

#include <math.h>

// RELU, RELU6, RELU_N1_TO_1 and RELU_0_TO_1.
TluValue *tlu_lite_relu(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    float lo = strstr(node->op_type, "N1") ? -1 : 0;
    float hi = g_str_has_suffix(node->op_type, "6")   ? 6
               : g_str_has_suffix(node->op_type, "1") ? 1
                                                      : INFINITY;
    return tlu_lite_rescale(
        splice, tlu_lite_centred(splice, x),
        tlu_lite_rescaling(splice, (double)x.scale / y.scale, y, tlu_lite_range(y, lo, hi)));
}

// A function with one slope above zero and another below. The lower one is `ratio` times `slopes`,
// a constant whose zero point is taken off, or else just `ratio`.
static TluValue *two_slopes(TluSplice *splice, double ratio, TluValue *slopes) {
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    TluStaging it = tlu_stage_start(splice, NULL);
    TluBuilder *builder = it.builder;
    TluRef centred = tlu_emit_with(builder, TLU_SUB, tlu_stage_take(&it, x.value), x.zero);
    TluRef above = tlu_emit_with(builder, TLU_MAX, centred, 0),
           below = tlu_emit_with(builder, TLU_MIN, centred, 0);
    below = slopes ? tlu_emit2(builder, TLU_MUL, below, tlu_stage_take(&it, slopes)) : below;
    TluRef real = tlu_emit_with(builder, TLU_MUL, above, (double)x.scale / y.scale);
    real = tlu_emit2(builder, TLU_ADD, real, tlu_emit_with(builder, TLU_MUL, below, ratio));
    tlu_lite_set_ideal(&it, real, y.zero, tlu_lite_type_range(y.type));
    above = tlu_lite_multiply(&it, above, tlu_lite_multiplier(splice, (double)x.scale / y.scale));
    below = tlu_lite_multiply(&it, below, tlu_lite_multiplier(splice, ratio));
    TluRef result =
        tlu_emit_with(builder, TLU_ADD, tlu_emit2(builder, TLU_ADD, above, below), y.zero);
    tlu_stage_hold(&it, result, 32, "the result of its rescale");
    return tlu_stage_site(&it, tlu_emit_into(builder, result, tlu_lite_type_range(y.type)), y.type);
}

TluValue *tlu_lite_leaky_relu(TluSplice *splice, const TluNode *node) {
    float alpha = (float)tlu_node_float(node, "alpha", 0);
    if (tlu_lite_is_plain(node))
        return tlu_splice(splice, "LeakyRelu", TLU_INPUTS(node->inputs[0]),
                          TLU_ATTRIBUTE(((TluAttribute){
                              "alpha", TLU_ATTRIBUTE_FLOAT,
                              .tensor = tlu_field_scalar(splice->graph->arena, alpha)})));
    double scale = tlu_lite_input(splice, 0).scale;
    return two_slopes(splice, scale * alpha / tlu_lite_output(splice).scale, NULL);
}

TluValue *tlu_lite_prelu(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, 0), alpha = tlu_lite_input(splice, 1);
    tlu_splice_constant(splice, 1);
    tlu_lite_require(splice, alpha.type == x.type && tlu_type_bits(x.type) == 8,
                     "an input and slopes of one type of 8 bits");
    return two_slopes(splice, (double)x.scale * alpha.scale / tlu_lite_output(splice).scale,
                      tlu_lite_centred(splice, alpha));
}

TluValue *tlu_lite_abs(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    TluStaging it = tlu_stage_start(splice, "size");
    TluRef size =
        tlu_emit1(it.builder, TLU_ABS,
                  tlu_emit_with(it.builder, TLU_SUB, tlu_stage_take(&it, x.value), x.zero));
    return tlu_lite_rescale(
        splice, tlu_stage_compute(&it, size, TLU_INT64),
        tlu_lite_rescaling(splice, (double)x.scale / y.scale, y, tlu_lite_type_range(y.type)));
}

static TluRef times_mantissa(TluBuilder *builder, TluRef x, TluMultiplier multiplier) {
    return tlu_emit_high_product(
        builder, x, tlu_emit_literal(builder, (double)tlu_reduced_multiplier(multiplier.mantissa)),
        16);
}

// clamp(x / 6 + 1/2, 0, 1) with 15 bits of fraction. The multiplier takes 3 to 2^15.
static TluRef hard_sigmoid(TluBuilder *builder, TluRef x, TluMultiplier multiplier) {
    int exponent = multiplier.exponent;
    x = times_mantissa(builder, tlu_emit_saturated(builder, x, MAX(exponent - 1, 0), 16),
                       multiplier);
    x = exponent > 0 ? tlu_emit_saturated(builder, x, 1, 16)
                     : tlu_emit_shift_away(builder, x, -exponent);
    return tlu_emit_shift_down(builder, tlu_emit_with(builder, TLU_ADD, x, 0x1p15), 1);
}

// All of this is done in int16, on the input shifted left by 7 bits.
TluValue *tlu_lite_hard_swish(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    float fine_scale = x.scale / 128;
    TluMultiplier to_output = tlu_lite_multiplier(splice, fine_scale / y.scale),
                  to_gate = tlu_lite_multiplier(splice, fine_scale / (3.0F / 32768));
    tlu_lite_require(splice,
                     tlu_type_bits(x.type) == 8 && to_output.exponent <= 0 &&
                         MIN(to_output.exponent, to_gate.exponent) > -16 && to_gate.exponent < 32,
                     "8 bits, and scales for which its shifts fit in int16");
    TluStaging it = tlu_stage_start(splice, NULL);
    TluBuilder *builder = it.builder;
    TluRef fine =
        tlu_emit_with(builder, TLU_MUL,
                      tlu_emit_with(builder, TLU_SUB, tlu_stage_take(&it, x.value), x.zero), 128);
    TluRef scaled = times_mantissa(builder, fine, to_output);
    TluRef product = tlu_emit2(builder, TLU_MUL, hard_sigmoid(builder, fine, to_gate), scaled);
    product = tlu_emit1(builder, TLU_TRUNC, tlu_emit_with(builder, TLU_MUL, product, 0x1p-15));
    TluRef result = tlu_emit_with(
        builder, TLU_ADD, tlu_emit_shift_away(builder, product, -to_output.exponent), y.zero);
    tlu_stage_hold(&it, result, 16, "its result");
    return tlu_stage_site(&it, tlu_emit_into(builder, result, tlu_lite_type_range(y.type)), y.type);
}
