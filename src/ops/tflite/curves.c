// The smooth activations. For 8 bits a kernel fills a table in float32. For int16, LOGISTIC and
// TANH interpolate in one fixed table of the logistic function.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"
#include "src/ops/tflite/tensors.h"

#include <math.h>

static TluRef narrow1(TluBuilder *builder, TluPrimitive op, TluRef a) {
    return tlu_emit_round(builder, tlu_emit1(builder, op, a), TLU_F32);
}

static TluRef narrow2(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b) {
    return tlu_emit_round(builder, tlu_emit2(builder, op, a, b), TLU_F32);
}

static TluRef narrow_with(TluBuilder *builder, TluPrimitive op, TluRef a, float b) {
    return narrow2(builder, op, a, tlu_emit_literal(builder, b));
}

// Twice the share of x that GELU lets through.
static TluRef gelu_gate(TluBuilder *builder, TluRef x, bool approximates) {
    if (!approximates)
        return narrow_with(
            builder, TLU_ADD,
            tlu_emit1(builder, TLU_ERF, narrow_with(builder, TLU_MUL, x, (float)M_SQRT1_2)), 1);
    TluRef cubic = narrow_with(builder, TLU_MUL, x, 0.044715F);
    cubic = narrow2(builder, TLU_MUL, narrow2(builder, TLU_MUL, cubic, x), x);
    x = narrow_with(builder, TLU_MUL, narrow2(builder, TLU_ADD, x, cubic),
                    (float)(M_2_SQRTPI * M_SQRT1_2));
    return narrow_with(builder, TLU_ADD, narrow1(builder, TLU_TANH, x), 1);
}

static TluRef curve_in_floats(TluBuilder *builder, const TluNode *node, TluRef x) {
    if (g_str_equal(node->op_type, "LOGISTIC")) {
        TluRef sum = narrow_with(builder, TLU_ADD,
                                 narrow1(builder, TLU_EXP, tlu_emit1(builder, TLU_NEG, x)), 1);
        return narrow2(builder, TLU_DIV, tlu_emit_literal(builder, 1), sum);
    }
    if (g_str_equal(node->op_type, "ELU")) {
        TluRef below = narrow1(builder, TLU_EXPM1, tlu_emit_with(builder, TLU_MIN, x, 0));
        return tlu_emit2(builder, TLU_ADD, tlu_emit_with(builder, TLU_MAX, x, 0), below);
    }
    if (g_str_equal(node->op_type, "GELU")) {
        TluRef gate = gelu_gate(builder, x, tlu_node_int(node, "approximate", 0));
        return narrow2(builder, TLU_MUL, narrow_with(builder, TLU_MUL, x, 0.5F), gate);
    }
    return narrow1(builder, g_str_equal(node->op_type, "EXP") ? TLU_EXP : TLU_TANH, x);
}

static TluRef curve_of_bytes(TluStaging *stage, TluLiteTensor x, TluLiteTensor y) {
    TluBuilder *builder = stage->builder;
    TluRef value = tlu_emit_with(builder, TLU_SUB, tlu_stage_take(stage, x.value), x.zero);
    value = curve_in_floats(builder, stage->splice->origin,
                            narrow_with(builder, TLU_MUL, value, x.scale));
    value = tlu_emit_away(builder, narrow_with(builder, TLU_MUL, value, 1 / y.scale));
    value = tlu_emit_with(builder, TLU_ADD, value, y.zero);
    if (g_str_equal(stage->splice->origin->op_type, "EXP"))
        tlu_stage_hold(stage, value, 32, "an entry of its table");
    return value;
}

static TluRef scaled_logistic(TluBuilder *builder, TluRef index, double offset) {
    TluRef x = tlu_emit_with(builder, TLU_DIV, tlu_emit_with(builder, TLU_ADD, index, offset), -24);
    TluRef divisor = tlu_emit_with(builder, TLU_ADD, tlu_emit1(builder, TLU_EXP, x), 1);
    return tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 0x1p16), divisor);
}

enum { LAST_ENTRY = 255 };

// Entry k of the table is 2^16 / (1 + exp(-k / 24)), raised by an eighth of its height above the
// chord of its neighbours, so as to halve the error of interpolation. The last is 65535.
static TluRef table_entry(TluBuilder *builder, TluRef index, double offset) {
    TluRef own = scaled_logistic(builder, index, offset);
    TluRef next = scaled_logistic(builder, index, offset + 1);
    TluRef both = tlu_emit2(builder, TLU_ADD, scaled_logistic(builder, index, offset - 1), next);
    TluRef height = tlu_emit2(builder, TLU_SUB, own, tlu_emit_with(builder, TLU_MUL, both, 0.5));
    TluRef entry =
        tlu_emit1(builder, TLU_RINT,
                  tlu_emit2(builder, TLU_ADD, own, tlu_emit_with(builder, TLU_MUL, height, 0.125)));
    TluRef last = tlu_emit_literal(builder, UINT16_MAX);
    return tlu_emit_select(builder, tlu_emit_with(builder, TLU_LESS, index, LAST_ENTRY - offset),
                           entry, last);
}

// The table at size / 2^bits, with that many more bits. Past its end the result is `beyond`.
static TluRef interpolated(TluBuilder *builder, TluRef size, int bits, double beyond) {
    TluRef index = tlu_emit_shift_down(builder, size, bits), first = table_entry(builder, index, 0);
    TluRef fraction =
        tlu_emit2(builder, TLU_SUB, size, tlu_emit_with(builder, TLU_MUL, index, 1 << bits));
    TluRef rise = tlu_emit2(builder, TLU_MUL, fraction,
                            tlu_emit2(builder, TLU_SUB, table_entry(builder, index, 1), first));
    TluRef value =
        tlu_emit2(builder, TLU_ADD, tlu_emit_with(builder, TLU_MUL, first, 1 << bits), rise);
    TluRef past_end = tlu_emit_literal(builder, beyond);
    return tlu_emit_select(builder, tlu_emit_with(builder, TLU_LESS, index, LAST_ENTRY), value,
                           past_end);
}

// The input in units of 1 / (3 * 4096). The multiplier is truncated to 15 bits.
static TluRef in_table_units(TluStaging *stage, TluLiteTensor x, bool is_tanh) {
    int exponent, shift = 0;
    double multiplier = x.scale * 4096.0 * 3;
    if (tlu_lite_is_power_of_two(x.scale, &exponent) &&
        (exponent == -12 || (is_tanh && exponent == -11)))
        multiplier = 3 << (exponent + 12);
    else
        for (; multiplier <= INT16_MAX / 2.0 && shift <= 30; shift++)
            multiplier *= 2;
    tlu_lite_require(stage->splice, multiplier >= 1, "a larger input scale");
    TluRef product =
        tlu_emit_with(stage->builder, TLU_MUL, tlu_stage_take(stage, x.value), floor(multiplier));
    product = tlu_emit_with(stage->builder, TLU_ADD, product, floor(ldexp(0.5, shift)));
    tlu_stage_hold(stage, product, 32, "the product in its rescale");
    return tlu_emit_shift_down(stage->builder, product, shift);
}

// tanh(x) is 2 * logistic(2x) - 1. A negative input mirrors the table, and rounds ties down.
static TluRef curve_of_int16(TluStaging *stage, TluLiteTensor x, bool is_tanh) {
    TluBuilder *builder = stage->builder;
    TluRef scaled = in_table_units(stage, x, is_tanh), size = tlu_emit1(builder, TLU_ABS, scaled);
    TluRef value = is_tanh ? tlu_emit_with(builder, TLU_SUB,
                                           interpolated(builder, size, 8, UINT16_MAX << 8), 0x1p23)
                           : interpolated(builder, size, 9, INT16_MAX << 10);
    TluRef opposite =
        tlu_emit2(builder, TLU_SUB, tlu_emit_literal(builder, is_tanh ? -1 : 0x1p25 - 1), value);
    value = tlu_emit_select(builder, tlu_emit_with(builder, TLU_LESS, scaled, 0), opposite, value);
    return tlu_emit_with(builder, TLU_MAX, tlu_emit_shift_up(builder, value, is_tanh ? 8 : 10),
                         is_tanh ? INT16_MIN : 0);
}

// LOGISTIC, TANH, ELU, GELU and EXP.
TluValue *tlu_lite_curve(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    if (x.type == TLU_INT16 && !TLU_IS_ONE_OF(node->op_type, "LOGISTIC", "TANH"))
        return tlu_splice_refuse(splice, "tluforge knows %s only for 8 bits", node->op_type);
    TluStaging it = tlu_stage_start(splice, NULL);
    TluRef result = x.type == TLU_INT16 ? curve_of_int16(&it, x, g_str_equal(node->op_type, "TANH"))
                                        : curve_of_bytes(&it, x, y);
    return tlu_stage_site(&it, tlu_emit_into(it.builder, result, tlu_lite_type_range(y.type)),
                          y.type);
}
