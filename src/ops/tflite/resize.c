// The resizes of an image of the shape [N, H, W, C]. They work on raw integers.
#include "src/ops/tflite/fixed_point.h"
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/tensors.h"

#include <math.h>

enum { MAX_EXTENT = 1 << 20, FRACTION_BITS = 10, FLOAT_BITS = 48 };

// The rows, or the columns.
typedef struct {
    int axis;
    int64_t from, to;
    bool aligns_corners, has_half_pixels;
} Axis;

static Axis read_axis(TluSplice *splice, const TluValue *x, int axis) {
    const TluNode *node = splice->origin;
    TluList size = tlu_lite_list(splice, node->inputs[1]);
    Axis it = {axis, x->shape.dims[axis], size.at[axis - 1], tlu_node_int(node, "align_corners", 0),
               tlu_node_int(node, "half_pixel_centers", 0)};
    tlu_lite_require(splice,
                     x->shape.rank == 4 && size.count == 2 && it.to > 0 &&
                         MAX(it.from, it.to) <= MAX_EXTENT,
                     "an image of four axes, and a height and a width of at most 2^20");
    it.from = splice->error ? 1 : it.from;
    it.to = splice->error ? 1 : it.to;
    it.aligns_corners &= it.to > 1 || g_str_has_suffix(node->op_type, "NEIGHBOR");
    return it;
}

static float stride_of(const Axis *it) {
    int64_t ends = it->aligns_corners && it->to > 1;
    return (float)(it->from - ends) / (float)(it->to - ends);
}

static TluTensor *new_list(TluSplice *splice, const Axis *it, int rank) {
    TluShape shape = tlu_shape_along(rank, it->to);
    return tlu_tensor_new(splice->graph->arena, TLU_INT64, &shape);
}

static TluValue *gather(TluSplice *splice, TluValue *x, const Axis *it, TluValue *positions) {
    return tlu_splice(splice, "Gather", TLU_INPUTS(x, positions),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "axis", it->axis)));
}

TluValue *tlu_lite_resize_nearest(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    TluValue *x = tlu_lite_shaped(splice, 0);
    for (int axis = 1; axis <= 2; axis++) {
        Axis it = read_axis(splice, x, axis);
        TluTensor *positions = new_list(splice, &it, 1);
        for (int64_t i = 0; i < positions->count; i++) {
            float point = ((float)i + (it.has_half_pixels ? 0.5F : 0)) * stride_of(&it);
            ((int64_t *)positions->data)[i] =
                MIN((int64_t)(it.aligns_corners ? roundf(point) : floorf(point)), it.from - 1);
        }
        x = gather(splice, x, &it, tlu_splice_tensor(splice, positions));
    }
    return x;
}

// Where place i of the result lies in the input. The signed kernels round the stride to 10 bits.
static double point_of(const Axis *it, int64_t i, bool is_in_floats) {
    if (is_in_floats)
        return it->has_half_pixels ? ((float)i + 0.5F) * stride_of(it) - 0.5F
                                   : (float)i * stride_of(it);
    int64_t from = it->from - it->aligns_corners, to = it->to - it->aligns_corners;
    int64_t stride = ((from << FRACTION_BITS) + to / 2) / to;
    int64_t point =
        i * stride + (it->has_half_pixels ? stride / 2 - (1 << (FRACTION_BITS - 1)) : 0);
    return ldexp((double)point, -FRACTION_BITS);
}

// For each place, its two neighbours, and its distance from the first as a multiple of a power of
// two.
typedef struct {
    Axis axis;
    TluValue *neighbours[2], *distances;
} Taps;

static Taps find_taps(TluSplice *splice, const TluValue *x, int axis) {
    Axis it = read_axis(splice, x, axis);
    bool is_in_floats = x->type == TLU_UINT8;
    TluTensor *lower = new_list(splice, &it, 1), *upper = new_list(splice, &it, 1),
              *distances = new_list(splice, &it, 4 - axis);
    for (int64_t i = 0; i < it.to && tlu_arena_check(splice->graph->arena, NULL); i++) {
        double point = point_of(&it, i, is_in_floats), first = fmax(floor(point), 0),
               second = fmin(ceil(point), (double)it.from - 1);
        tlu_lite_require(splice, first < (double)it.from,
                         "a smaller output, since it reads past the end of its input");
        ((int64_t *)lower->data)[i] = (int64_t)first;
        ((int64_t *)upper->data)[i] = (int64_t)second;
        // In integers, two equal neighbours give that value at any distance.
        ((int64_t *)distances->data)[i] = is_in_floats ? (int64_t)ldexp(point - first, FLOAT_BITS)
                                          : first < second
                                              ? (int64_t)ldexp(point - first, FRACTION_BITS)
                                              : 0;
    }
    TluValue *first = tlu_splice_tensor(splice, lower), *second = tlu_splice_tensor(splice, upper);
    return (Taps){it, {first, second}, tlu_splice_tensor(splice, distances)};
}

// Computes a * (whole - share) + b * share for the two neighbours of each place. With no `share`,
// it packs them as a + b * whole.
static TluValue *mix(TluSplice *splice, TluValue *x, const Taps *taps, double whole,
                     TluValue *share) {
    TluValue *lower = gather(splice, x, &taps->axis, taps->neighbours[0]),
             *upper = gather(splice, x, &taps->axis, taps->neighbours[1]);
    TluStaging it = tlu_stage_start(splice, taps->axis.axis == 1 ? "rows" : "columns");
    TluRef a = tlu_stage_take(&it, lower), b = tlu_stage_take(&it, upper);
    TluRef weight = share ? tlu_stage_take(&it, share) : tlu_emit_literal(it.builder, whole);
    if (share)
        a = tlu_emit2(it.builder, TLU_MUL, a,
                      tlu_emit2(it.builder, TLU_SUB, tlu_emit_literal(it.builder, whole), weight));
    return tlu_stage_compute(
        &it, tlu_emit2(it.builder, TLU_ADD, a, tlu_emit2(it.builder, TLU_MUL, b, weight)),
        TLU_INT64);
}

static TluRef in_floats(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b) {
    return tlu_emit_round(builder, tlu_emit2(builder, op, a, b), TLU_F32);
}

// The kernel for uint8 sums four products in float32. A node of the net has only three operands, so
// the four neighbours come packed in one integer, in the order in which they are summed.
static TluValue *sum_corners(TluSplice *splice, TluValue *packed, const Taps *taps) {
    TluStaging it = tlu_stage_start(splice, NULL);
    TluBuilder *builder = it.builder;
    TluRef rest = tlu_stage_take(&it, packed), sum = tlu_emit_literal(builder, 0), weights[2][2];
    for (int k = 0; k < 2; k++) {
        weights[k][1] = tlu_emit_with(builder, TLU_MUL, tlu_stage_take(&it, taps[k].distances),
                                      ldexp(1, -FLOAT_BITS));
        weights[k][0] = in_floats(builder, TLU_SUB, tlu_emit_literal(builder, 1), weights[k][1]);
    }
    for (int corner = 0; corner < 4; corner++) {
        TluRef later = tlu_emit_shift_down(builder, rest, 8);
        TluRef term =
            tlu_emit2(builder, TLU_SUB, rest, tlu_emit_with(builder, TLU_MUL, later, 256));
        term =
            in_floats(builder, TLU_MUL, in_floats(builder, TLU_MUL, term, weights[0][corner % 2]),
                      weights[1][corner / 2]);
        sum = in_floats(builder, TLU_ADD, sum, term);
        rest = later;
    }
    sum = tlu_emit1(builder, TLU_FLOOR,
                    in_floats(builder, TLU_ADD, sum, tlu_emit_literal(builder, 0.5)));
    return tlu_stage_compute(&it, tlu_emit_clamp(builder, sum, 0, UINT8_MAX), TLU_UINT8);
}

TluValue *tlu_lite_resize_bilinear(TluSplice *splice, const TluNode *node) {
    TluLiteTensor x = tlu_lite_input(splice, 0), y = tlu_lite_output_like(splice, x);
    tlu_lite_require(splice,
                     !tlu_node_int(node, "align_corners", 0) ||
                         !tlu_node_int(node, "half_pixel_centers", 0),
                     "at most one of align_corners and half_pixel_centers");
    Taps taps[2];
    for (int k = 0; k < 2; k++)
        taps[k] = find_taps(splice, x.value, k + 1);
    if (x.type == TLU_UINT8)
        return sum_corners(
            splice,
            mix(splice, mix(splice, x.value, &taps[0], 0x1p8, NULL), &taps[1], 0x1p16, NULL), taps);
    TluValue *sum = x.value;
    for (int k = 0; k < 2; k++)
        sum = mix(splice, sum, &taps[k], 1 << FRACTION_BITS, taps[k].distances);
    TluStaging it = tlu_stage_start(splice, NULL);
    TluRef result = tlu_emit_shift_away(it.builder, tlu_stage_take(&it, sum), 2 * FRACTION_BITS);
    return tlu_stage_site(&it, tlu_emit_into(it.builder, result, tlu_lite_type_range(y.type)),
                          y.type);
}
