// The bounds of the net's ops, against plain loops over their terms and against sums by hand.
#include "src/bounds/bounds.h"
#include "src/net/check.h"
#include "src/net/sliding.h"
#include "tests/shim/shim.h"
#include "tests/unit/small_net.h"

static TluNetBounds bound(SmallNet net, bool believes_ranges) {
    g_autoptr(GError) error = NULL;
    TluNetBounds bounds = tlu_net_bounds_start(net.arena, net.net, net.plan, believes_ranges);
    bool is_done =
        tlu_net_check(net.net, net.plan, &error) && tlu_net_bounds_extend(&bounds, &error);
    if (!is_done)
        g_error("%s", error->message);
    return bounds;
}

// `wanted` has the lower and the upper bound of each element in turn.
static void expect_bounds(SmallNet net, const TluNetNode *node, bool believes_ranges,
                          const double *wanted) {
    TluNetBounds all = bound(net, believes_ranges);
    TluBounds bounds = tlu_net_bounds_of(&all, node, 0);
    for (int64_t i = 0; i < tlu_shape_count(&node->shape); i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it cannot know the count
        EXPECT_EQ(field_at(net, bounds.lo, &node->shape, i), wanted[2 * i]);
        EXPECT_EQ(field_at(net, bounds.hi, &node->shape, i), wanted[2 * i + 1]);
    }
}

static TluNetNode *random_constant(SmallNet net, GRand *random, TluShape shape, int lo, int hi) {
    double *values = tlu_new(net.arena, double, (size_t)tlu_shape_count(&shape));
    for (int64_t i = 0; i < tlu_shape_count(&shape); i++)
        values[i] = g_rand_int_range(random, lo, hi + 1);
    return small_constant(net, shape, values);
}

static double at(const TluNetNode *constant, int64_t element) {
    return tlu_tensor_get(constant->tensor, element);
}

// A convolution along one axis, in which each input channel has its own range.
static TluNetNode *random_convolution(SmallNet net, GRand *random, bool is_transposed) {
    int64_t groups = g_rand_int_range(random, 1, 3), in = g_rand_int_range(random, 1, 4),
            out = g_rand_int_range(random, 1, 4);
    TluSlide slide = {g_rand_int_range(random, 7, 10),
                      g_rand_int_range(random, 1, 4),
                      g_rand_int_range(random, 1, 3),
                      g_rand_int_range(random, 1, 3),
                      g_rand_int_range(random, 0, 2),
                      g_rand_int_range(random, 0, 2),
                      0};
    TluShape ends = SHAPE(groups * in, 1);
    TluNetNode *lo = random_constant(net, random, ends, -9, 3),
               *hi = random_constant(net, random, ends, 3, 9);
    TluNetNode *x = small_input(net, SHAPE(1, groups * in, slide.input), lo, hi);
    TluShape weights = is_transposed ? SHAPE(groups * in, out, slide.kernel)
                                     : SHAPE(groups * out, in, slide.kernel);
    TluNetNode *operands[] = {x, random_constant(net, random, weights, -7, 7),
                              random_constant(net, random, TLU_SCALAR_SHAPE, -2, 2),
                              random_constant(net, random, TLU_SCALAR_SHAPE, -2, 2),
                              random_constant(net, random, SHAPE(groups * out, 1), -50, 50)};
    int64_t places =
        is_transposed ? tlu_slide_places_transposed(&slide) : tlu_slide_places(&slide, false);
    return NODE(net, TLU_NET_CONVOLUTION, .variant = is_transposed,
                .shape = SHAPE(1, groups * out, places), .operands = operands, .operand_count = 5,
                .sliding = &(TluSliding){groups, .slides = {slide}},
                .attribute_count = tlu_sliding_size(1));
}

// The least or the greatest value that one element of such a convolution can have.
static double extreme(const TluNetNode *node, int64_t channel, int64_t place,
                      double (*choose)(double, double)) {
    TluNetNode *const *operands = node->operands, *const *ends = operands[0]->operands + 1;
    TluSlide it = node->sliding->slides[0];
    int64_t in = operands[0]->shape.dims[1] / node->sliding->groups,
            out = node->shape.dims[1] / node->sliding->groups;
    double sum = at(operands[4], channel);
    for (int64_t c = channel / out * in; c < (channel / out + 1) * in; c++)
        for (int64_t k = 0; k < it.kernel; k++)
            for (int64_t i = 0; i < it.input; i++) {
                int64_t near = node->variant ? i : place, far = node->variant ? place : i;
                int64_t row = node->variant ? c * out + channel % out : channel * in + c % in;
                double w = at(operands[1], row * it.kernel + k) - at(operands[3], 0);
                if (near * it.stride + k * it.dilation - it.padding_before == far)
                    sum += choose(w * (at(ends[0], c) - at(operands[2], 0)),
                                  w * (at(ends[1], c) - at(operands[2], 0)));
            }
    return sum;
}

TEST(Bounds, OfAConvolutionHoldItsExtremesAndMeetThemWithoutPadding) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300 && !shim_failed(); round++) {
        g_auto(SmallNet) net = small_net();
        const TluNetNode *node = random_convolution(net, random, round % 3 == 0);
        TluNetBounds all = bound(net, true);
        TluBounds bounds = tlu_net_bounds_of(&all, node, 0);
        TluSlide slide = node->sliding->slides[0];
        bool is_tight = !node->variant && slide.padding_before + slide.padding_after == 0;
        for (int64_t i = 0, places = node->shape.dims[2]; i < tlu_shape_count(&node->shape); i++) {
            double below = extreme(node, i / places, i % places, fmin) -
                           field_at(net, bounds.lo, &node->shape, i);
            double above = field_at(net, bounds.hi, &node->shape, i) -
                           extreme(node, i / places, i % places, fmax);
            EXPECT_THAT(below >= 0 && above >= 0 && (!is_tight || below + above == 0),
                        "round %d, element %d: %g below and %g above", round, (int)i, below, above);
        }
    }
}

// Two elements, in -1..2 and in 3..5.
static TluNetNode *pair(SmallNet net, TluShape shape) {
    TluNetNode *lo = small_constant(net, shape, (double[]){-1, 3}),
               *hi = small_constant(net, shape, (double[]){2, 5});
    return small_input(net, shape, lo, hi);
}

static TluNetNode *matmul(SmallNet net, TluMatmulVariant variant, TluShape shape, TluNetNode *a,
                          TluNetNode *b, int flips_b) {
    TluNetNode *zero = small_number(net, 0);
    return NODE(net, TLU_NET_MATMUL, .variant = variant, .shape = shape,
                TLU_OPERANDS(a, b, zero, zero, zero), TLU_ATTRIBUTES(0, flips_b));
}

TEST(Bounds, OfMatrixProducts) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = pair(net, SHAPE(1, 2)),
               *w = small_constant(net, SHAPE(2, 2), (double[]){1, -2, 10, 20});
    expect_bounds(net, matmul(net, TLU_MATMUL_STACKED, SHAPE(1, 2), x, w, 0), true,
                  (double[]){29, 52, 56, 102});
    expect_bounds(net, matmul(net, TLU_MATMUL_MATRICES, SHAPE(1, 2), x, w, 1), true,
                  (double[]){-11, -4, 50, 120});
    expect_bounds(net, matmul(net, TLU_MATMUL_ONE_HOT, SHAPE(1, 2), x, w, 0), true,
                  (double[]){1, 10, -2, 20});
    expect_bounds(net, matmul(net, TLU_MATMUL_MATRICES, SHAPE(1, 1), x, x, 1), true,
                  (double[]){-2 + 9, 4 + 25});
}

TEST(Bounds, AreDroppedWhereFloat64MayRound) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *w = small_constant(net, SHAPE(2, 1), (double[]){0x1p51, -0x1p51});
    expect_bounds(net, matmul(net, TLU_MATMUL_STACKED, SHAPE(1, 1), pair(net, SHAPE(1, 2)), w, 0),
                  true, (double[]){-INFINITY, INFINITY});
}

TEST(Bounds, OfSumsAndExtremes) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = pair(net, SHAPE(1, 1, 2));
    const TluSliding padded = {1, .slides = {{2, 3, 1, 1, 1, 0, 0}}};
    expect_bounds(
        net,
        NODE(net, TLU_NET_ADD, .variant = TLU_ADD_MINUS, .shape = x->shape, TLU_OPERANDS(x, x)),
        true, (double[]){-3, 3, -2, 2});
    expect_bounds(net,
                  NODE(net, TLU_NET_REDUCE, .shape = SHAPE(1, 1), TLU_OPERANDS(x),
                       TLU_ATTRIBUTES(TLU_AXIS(2))),
                  true, (double[]){2, 7});
    expect_bounds(net,
                  NODE(net, TLU_NET_POOL, .shape = SHAPE(1, 1, 1), TLU_OPERANDS(x),
                       .sliding = &padded, .attribute_count = tlu_sliding_size(1)),
                  true, (double[]){-3, 15});
}

TEST(Bounds, FollowTheElementsThroughLayoutOps) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = pair(net, SHAPE(2)), *nine = small_number(net, 9),
               *mask = small_constant(net, SHAPE(2), (double[]){1, 0});
    TluNetNode *back = NODE(net, TLU_NET_TAKE, .shape = SHAPE(2), TLU_OPERANDS(x),
                            TLU_ATTRIBUTES(0, 1, -1, TLU_BORDER_EDGE));
    expect_bounds(net, back, true, (double[]){3, 5, -1, 2});
    expect_bounds(
        net,
        NODE(net, TLU_NET_CONCAT, .shape = SHAPE(4), TLU_OPERANDS(back, mask), TLU_ATTRIBUTES(0)),
        true, (double[]){3, 5, -1, 2, 1, 1, 0, 0});
    expect_bounds(net,
                  NODE(net, TLU_NET_TAKE, .shape = SHAPE(3), TLU_OPERANDS(x, nine),
                       TLU_ATTRIBUTES(0, 0, 1, TLU_BORDER_FILL)),
                  true, (double[]){-1, 9, 3, 9, 3, 9});
    expect_bounds(net, NODE(net, TLU_NET_SELECT, .shape = SHAPE(2), TLU_OPERANDS(mask, x, nine)),
                  true, (double[]){-1, 2, 9, 9});
    expect_bounds(net,
                  NODE(net, TLU_NET_GATHER, .shape = SHAPE(2), TLU_OPERANDS(x, x->operands[0]),
                       TLU_ATTRIBUTES(0)),
                  true, (double[]){-1, 5, -1, 5});
}

TEST(Bounds, TakeARangeOnlyIfItIsBelieved) {
    g_auto(SmallNet) net = small_net();
    TluNetNode *x = pair(net, SHAPE(2)), *lo = small_number(net, 0), *hi = small_number(net, 4);
    x = NODE(net, TLU_NET_ASSUME, .shape = x->shape, TLU_OPERANDS(x, lo, hi));
    expect_bounds(net, x, true, (double[]){0, 2, 3, 4});
    expect_bounds(net, x, false, (double[]){-1, 2, 3, 5});
}

TEST(Bounds, OfASiteAreDeclaredAndItsDomainsAreCompared) {
    g_auto(SmallNet) net = small_net();
    TluCell cells[] = {{{-1}, {2}, .output = {0, 1}}, {{3}, {5}, .output = {7, 8}}};
    TluSite site = {"s",
                    .program.inputs = 1,
                    .inputs[0].tensor = "x",
                    .cell_shape = SHAPE(2),
                    .cell_count = 2,
                    .cells = cells};
    g_array_append_val(net.plan->sites, site);
    TluNetNode *x = pair(net, SHAPE(2));
    expect_bounds(net,
                  NODE(net, TLU_NET_SITE, .shape = SHAPE(2), TLU_OPERANDS(x), TLU_ATTRIBUTES(0)),
                  true, (double[]){0, 1, 7, 8});
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    TluNetBounds bounds = bound(net, true);
    tlu_net_bounds_compare(&bounds, faults);
    EXPECT_EQ(faults->len, 0);
    cells[1].hi[0] = 4;
    tlu_net_bounds_compare(&bounds, faults);
    EXPECT(faults->len == 1 && strstr(faults->pdata[0], "cell 1") &&
           strstr(faults->pdata[0], "3..5"));
}
