// The ops on two tensors, and those that quantize and dequantize.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"
#include "src/ops/tflite/rescale.h"

#include <math.h>

static const char *const SIDES[] = {"left", "right"};

typedef struct {
    TluLiteTensor x[2], y;
} Pair;

static Pair read_pair(TluSplice *splice) {
    Pair it = {.x = {tlu_lite_input(splice, 0), tlu_lite_input(splice, 1)}};
    for (int k = 0; k < 2; k++)
        it.y = tlu_lite_output_like(splice, it.x[k]);
    return it;
}

static TluValue *combine(TluSplice *splice, TluPrimitive op, TluValue *a, TluValue *b,
                         TluType type) {
    TluStaging it = tlu_stage_start(splice, tlu_primitive_name(op));
    TluRef left = tlu_stage_take(&it, a);
    return tlu_stage_compute(&it, tlu_emit2(it.builder, op, left, tlu_stage_take(&it, b)), type);
}

static double common_scale(const Pair *pair) {
    return 2 * (double)fmaxf(pair->x[0].scale, pair->x[1].scale);
}

// Each operand is shifted left, for precision, and is rescaled to twice the larger scale.
static TluValue *combine_aligned(TluSplice *splice, TluPrimitive op, const Pair *pair, int shift) {
    TluValue *terms[2];
    for (int k = 0; k < 2; k++) {
        TluStaging it = tlu_stage_start(splice, SIDES[k]);
        TluRef x = tlu_emit_with(it.builder, TLU_SUB, tlu_stage_take(&it, pair->x[k].value),
                                 pair->x[k].zero);
        x = tlu_emit_with(it.builder, TLU_MUL, x, ldexp(1, shift));
        x = tlu_lite_multiply(&it, x,
                              tlu_lite_multiplier(splice, pair->x[k].scale / common_scale(pair)));
        terms[k] = tlu_stage_site(&it, x, TLU_INT32);
    }
    return combine(splice, op, terms[0], terms[1], TLU_INT64);
}

// The older kernel for int16, which only shifts. The file must ask for it, and have such scales.
static bool adds_by_shifting(const TluNode *node, const Pair *pair, int *shifts) {
    int exponents[3];
    bool has_options =
        tlu_node_attribute(node, "AddOptions") || tlu_node_attribute(node, "SubOptions");
    bool does =
        pair->y.type == TLU_INT16 && has_options && tlu_node_int(node, "pot_scale_int16", 1);
    for (int k = 0; k < 3; k++)
        does &= tlu_lite_is_power_of_two(k < 2 ? pair->x[k].scale : pair->y.scale, &exponents[k]);
    for (int k = 0; k < 2; k++)
        shifts[k] = exponents[2] - exponents[k];
    return does;
}

static TluValue *add_shifted(TluSplice *splice, TluPrimitive op, const Pair *pair,
                             const int *shifts) {
    TluValue *terms[2];
    tlu_lite_require(
        splice, MIN(shifts[0], shifts[1]) == 0 && MAX(shifts[0], shifts[1]) < 16,
        "one input at the output's scale, and none above it or far below, if all are powers of two");
    for (int k = 0; k < 2; k++) {
        TluStaging it = tlu_stage_start(splice, SIDES[k]);
        terms[k] = tlu_stage_site(
            &it, tlu_emit_shift_away(it.builder, tlu_stage_take(&it, pair->x[k].value), shifts[k]),
            TLU_INT16);
    }
    TluValue *sum = combine(splice, op, terms[0], terms[1], TLU_INT64);
    TluStaging it = tlu_stage_start(splice, NULL);
    return tlu_stage_site(
        &it,
        tlu_emit_into(it.builder, tlu_stage_take(&it, sum), tlu_lite_activation(splice, pair->y)),
        TLU_INT16);
}

// ADD and SUB.
TluValue *tlu_lite_add(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    Pair pair = read_pair(splice);
    TluPrimitive op = g_str_equal(node->op_type, "ADD") ? TLU_ADD : TLU_SUB;
    int shift = pair.y.type == TLU_INT16 ? 15 : 20, shifts[2];
    if (adds_by_shifting(node, &pair, shifts))
        return add_shifted(splice, op, &pair, shifts);
    double ratio = common_scale(&pair) / ldexp(pair.y.scale, shift);
    tlu_lite_require(
        splice, op == TLU_SUB || ratio < 1,
        "an output scale that is not so far below those of its inputs, and aborts without it");
    return tlu_lite_rescale(
        splice, combine_aligned(splice, op, &pair, shift),
        tlu_lite_rescaling(splice, ratio, pair.y, tlu_lite_activation(splice, pair.y)));
}

TluValue *tlu_lite_squared_difference(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    enum { SHIFT = 7 };
    Pair pair = read_pair(splice);
    double ratio = common_scale(&pair) * common_scale(&pair) / ldexp(pair.y.scale, 2 * SHIFT);
    tlu_lite_require(splice, pair.y.type == TLU_INT8, "int8");
    TluValue *difference = combine_aligned(splice, TLU_SUB, &pair, SHIFT);
    TluStaging it = tlu_stage_start(splice, "square");
    TluRef x = tlu_stage_take(&it, difference);
    TluValue *square = tlu_stage_compute(&it, tlu_emit2(it.builder, TLU_MUL, x, x), TLU_INT64);
    return tlu_lite_rescale(
        splice, square,
        tlu_lite_rescaling(splice, ratio, pair.y, tlu_lite_type_range(pair.y.type)));
}

TluValue *tlu_lite_mul(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    Pair pair = read_pair(splice);
    TluStaging it = tlu_stage_start(splice, "product");
    TluRef x[2];
    for (int k = 0; k < 2; k++)
        x[k] = tlu_emit_with(it.builder, TLU_SUB, tlu_stage_take(&it, pair.x[k].value),
                             pair.x[k].zero);
    TluValue *product =
        tlu_stage_compute(&it, tlu_emit2(it.builder, TLU_MUL, x[0], x[1]), TLU_INT64);
    double ratio = (double)pair.x[0].scale * pair.x[1].scale / pair.y.scale;
    return tlu_lite_rescale(
        splice, product,
        tlu_lite_rescaling(splice, ratio, pair.y, tlu_lite_activation(splice, pair.y)));
}

// The kernel compares raw integers, whatever their scales.
TluValue *tlu_lite_min_or_max(TluSplice *splice, const TluNode *node) {
    if (tlu_lite_is_plain(node))
        return tlu_lite_plain(splice, node);
    Pair pair = read_pair(splice);
    return combine(splice, g_str_equal(node->op_type, "MAXIMUM") ? TLU_MAX : TLU_MIN,
                   pair.x[0].value, pair.x[1].value, pair.y.type);
}

// A float is divided in float32, and its ties go away from zero, which QuantizeLinear's do not.
TluValue *tlu_lite_quantize(TluSplice *splice, const TluNode *node) {
    TluLiteTensor y = tlu_lite_output(splice);
    TluRange range = tlu_lite_type_range(y.type);
    if (node->inputs[0]->type != TLU_FLOAT32) {
        TluLiteTensor x = tlu_lite_input(splice, 0);
        tlu_lite_require(splice, tlu_type_bits(x.type) + tlu_type_bits(y.type) <= 48,
                         "an input or an output of at most 16 bits");
        return tlu_lite_rescale(splice, tlu_lite_centred(splice, x),
                                tlu_lite_rescaling(splice, (double)x.scale / y.scale, y, range));
    }
    TluStaging it = tlu_stage_start(splice, NULL);
    TluRef x = tlu_emit_round(
        it.builder,
        tlu_emit_with(it.builder, TLU_DIV, tlu_stage_take(&it, node->inputs[0]), y.scale), TLU_F32);
    x = tlu_emit_away(it.builder, tlu_emit_clamp(it.builder, x, (double)range.lo - y.zero,
                                                 (double)range.hi - y.zero));
    return tlu_stage_site(
        &it, tlu_emit_into(it.builder, tlu_emit_with(it.builder, TLU_ADD, x, y.zero), range),
        y.type);
}

TluValue *tlu_lite_dequantize(TluSplice *splice, const TluNode *node) {
    if (node->inputs[0]->type == TLU_FLOAT16)
        return tlu_splice(splice, "Cast", TLU_INPUTS(node->inputs[0]),
                          TLU_ATTRIBUTE(tlu_splice_int(splice, "to", TLU_FLOAT32)));
    TluLiteTensor x = tlu_lite_input(splice, 0);
    return tlu_splice_scaled(splice, x.value, tlu_splice_number(splice, TLU_FLOAT32, x.scale),
                             tlu_splice_number(splice, x.type, x.zero), TLU_FLOAT32);
}
