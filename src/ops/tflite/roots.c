// RSQRT and L2_NORMALIZATION. Both shift an integer by pairs of bits until it has 28 or 29, and
// take five steps of Newton's method toward its inverse root.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"
#include "src/ops/tflite/rescale.h"

#include <math.h>

// 2^k, where x is shifted by 2k bits. x is at least 2, and below 2^29.
static TluRef emit_half_shift(TluBuilder *builder, TluRef x) {
    TluRef room = tlu_emit_headroom(builder, x);
    TluRef even = tlu_emit1(builder, TLU_SQRT, tlu_emit_with(builder, TLU_DIV, room, 8)),
           odd = tlu_emit1(builder, TLU_SQRT, tlu_emit_with(builder, TLU_DIV, room, 16));
    TluRef is_even = tlu_emit2(builder, TLU_EQUAL, even, tlu_emit1(builder, TLU_FLOOR, even));
    return tlu_emit_clamp(
        builder, tlu_emit1(builder, TLU_FLOOR, tlu_emit_select(builder, is_even, even, odd)), 1,
        0x1p13);
}

// 1 / sqrt(x) is this times `half_shift` / 2^42. The iteration has three bits before its point.
static TluRef emit_mantissa(TluBuilder *builder, TluRef x, TluRef half_shift) {
    x = tlu_emit2(builder, TLU_MUL, tlu_emit2(builder, TLU_MUL, x, half_shift), half_shift);
    TluRef half = tlu_emit_shift_up(
               builder, tlu_emit_shift_down(builder, tlu_emit_clamp(builder, x, 0, 0x1p29), 1), 1),
           root = tlu_emit_literal(builder, 0x1p28);
    for (int step = 0; step < 5; step++) {
        TluRef cube = tlu_emit_high_product(builder, tlu_emit_high_product(builder, root, root, 32),
                                            root, 32);
        TluRef more = tlu_emit_high_product(builder, tlu_emit_literal(builder, 0x1.8p28), root, 32);
        TluRef less =
            tlu_emit_high_product(builder, half, tlu_emit_saturated(builder, cube, 6, 32), 32);
        root = tlu_emit_saturated(builder, tlu_emit2(builder, TLU_SUB, more, less), 3, 32);
    }
    return tlu_emit_high_product(builder, root, tlu_emit_literal(builder, rint(0x1p31 * M_SQRT1_2)),
                                 32);
}

// A multiplier of 32 bits, and a power of two of at most 2^11 that it is divided by.
typedef struct {
    TluRef multiplier, divisor;
} InverseRoot;

static InverseRoot emit_inverse_root(TluBuilder *builder, TluRef x) {
    TluRef is_small = tlu_emit_with(builder, TLU_LESS, x, 2);
    x = tlu_emit_with(builder, TLU_MAX, x, 2);
    TluRef half_shift = emit_half_shift(builder, x),
           share = tlu_emit_with(builder, TLU_MUL, half_shift, 0x1p-11);
    TluRef growth = tlu_emit_with(builder, TLU_MAX, share, 1);
    TluRef multiplier = tlu_emit2(builder, TLU_MUL, emit_mantissa(builder, x, half_shift), growth);
    TluRef shrinkage = tlu_emit_with(builder, TLU_MIN, share, 1);
    TluRef divisor = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 1), shrinkage);
    TluRef clamped = tlu_emit_clamp(builder, multiplier, 0, INT32_MAX);
    return (InverseRoot){
        tlu_emit_select(builder, is_small, tlu_emit_literal(builder, INT32_MAX), clamped), divisor};
}

// x * 2^bits times the inverse root, with double rounding.
static TluRef emit_times(TluBuilder *builder, TluRef x, InverseRoot root, int bits) {
    TluRef power =
        tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, ldexp(1, bits)), root.divisor);
    x = tlu_emit_high_product(
        builder, tlu_emit2(builder, TLU_MUL, x, tlu_emit_with(builder, TLU_MAX, power, 1)),
        root.multiplier, 32);
    return tlu_emit_away(builder,
                         tlu_emit2(builder, TLU_MUL, x, tlu_emit_with(builder, TLU_MIN, power, 1)));
}

// The kernel stops with an error at a negative number, so the function is undefined there.
TluValue *tlu_lite_rsqrt(TluSplice *splice, const TluNode *node) {
    enum { FRACTION_BITS = 20 };
    if (tlu_lite_is_plain(node))
        return tlu_splice_op(splice, "Reciprocal", tlu_splice_op(splice, "Sqrt", node->inputs[0]));
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    if (x.type != TLU_INT8)
        return tlu_splice_refuse(splice, "tluforge knows RSQRT only for int8");
    TluMultiplier multiplier = tlu_lite_multiplier(splice, 1.0 / (sqrtf(x.scale) * y.scale));
    multiplier.exponent -= FRACTION_BITS;
    tlu_lite_require(splice, multiplier.exponent >= -31, "smaller scales");
    TluStaging it = tlu_stage_start(splice, NULL);
    TluBuilder *builder = it.builder;
    TluRef value = tlu_emit_with(builder, TLU_SUB, tlu_stage_take(&it, x.value), x.zero);
    InverseRoot inverse = emit_inverse_root(builder, value);
    TluRef root = emit_times(builder, tlu_emit_literal(builder, 1), inverse, FRACTION_BITS);
    root = tlu_emit_with(builder, TLU_ADD, tlu_lite_multiply(&it, root, multiplier), y.zero);
    TluRef at_zero = tlu_emit_literal(builder, INT8_MAX);
    root = tlu_emit_select(builder, value,
                           tlu_emit_into(builder, root, tlu_lite_type_range(y.type)), at_zero);
    return tlu_stage_site(
        &it, tlu_emit2(builder, TLU_GUARD, root, tlu_emit_with(builder, TLU_AT_LEAST, value, 0)),
        y.type);
}

static TluValue *part_of_root(TluSplice *splice, TluValue *sum, bool is_divisor) {
    TluStaging it = tlu_stage_start(splice, is_divisor ? "divisor" : "multiplier");
    InverseRoot root = emit_inverse_root(it.builder, tlu_stage_take(&it, sum));
    return tlu_stage_compute(&it, is_divisor ? root.divisor : root.multiplier, TLU_INT64);
}

// The kernel takes the output to span [-1, 1), whatever its scale and zero point say.
TluValue *tlu_lite_l2_normalization(TluSplice *splice, const TluNode *node) {
    enum { MAX_ELEMENTS = (1 << 29) / (255 * 255) };
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    const TluShape *shape = &x.value->shape;
    if (x.type == TLU_INT16 || shape->rank < 1 || shape->dims[shape->rank - 1] > MAX_ELEMENTS ||
        tlu_node_int(node, "activation", 0))
        return tlu_splice_refuse(
            splice,
            "tluforge knows L2_NORMALIZATION only for up to %d elements of 8 bits, with no activation",
            MAX_ELEMENTS);
    TluValue *centred = tlu_lite_centred(splice, x);
    TluStaging it = tlu_stage_start(splice, "square");
    TluRef size = tlu_emit1(it.builder, TLU_ABS, tlu_stage_take(&it, centred));
    TluValue *squares =
        tlu_stage_compute(&it, tlu_emit2(it.builder, TLU_MUL, size, size), TLU_INT64);
    TluValue *sum = tlu_splice(splice, "ReduceSum", TLU_INPUTS(squares),
                               TLU_ATTRIBUTE(tlu_splice_ints(splice, "axes", TLU_LIST(-1))),
                               TLU_INT64, .label = "sum");
    TluValue *multiplier = part_of_root(splice, sum, false),
             *divisor = part_of_root(splice, sum, true);
    it = tlu_stage_start(splice, NULL);
    TluRef value = tlu_stage_take(&it, centred);
    InverseRoot root = {.multiplier = tlu_stage_take(&it, multiplier)};
    root.divisor = tlu_stage_take(&it, divisor);
    // The kernel for uint8 multiplies by 128 first, and the one for int8 shifts by that much less.
    value = y.type == TLU_INT8
                ? emit_times(it.builder, value, root, 7)
                : tlu_emit_with(it.builder, TLU_ADD,
                                emit_times(it.builder,
                                           tlu_emit_with(it.builder, TLU_MUL, value, 128), root, 0),
                                128);
    return tlu_stage_compute(&it, tlu_emit_into(it.builder, value, tlu_lite_type_range(y.type)),
                             y.type);
}
