// The executor's kernels against plain loops.
#include <inttypes.h>

#include "src/exec/executor.h"
#include "src/exec/matrix.h"
#include "src/exec/shortcut.h"
#include "src/net/check.h"
#include "src/net/sliding.h"
#include "tests/shim/shim.h"
#include "tests/unit/small_net.h"

static int64_t pick(GRand *random, int64_t lo, int64_t hi) {
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    return lo + (int64_t)(bits % (uint64_t)(hi - lo + 1));
}

// Half of its elements are the two ends.
static TluTensor *random_tensor(TluArena *arena, GRand *random, TluType type, TluShape shape,
                                TluRange range) {
    TluTensor *tensor = tlu_tensor_new(arena, type, &shape);
    for (int64_t i = 0; i < tensor->count; i++) {
        int64_t any = pick(random, range.lo, range.hi), choices[] = {range.lo, range.hi, any, any};
        tlu_tensor_write(tensor, i, 1, &(double){(double)choices[pick(random, 0, 3)]});
    }
    return tensor;
}

typedef struct {
    const TluTensor *values, *zero;
    TluMatrix matrix;
} Operand;

static Operand random_operand(TluArena *arena, GRand *random, int bits, int64_t terms,
                              bool is_right) {
    TluType type = bits > 8 ? TLU_INT64 : g_rand_boolean(random) ? TLU_INT8 : TLU_UINT8;
    TluRange range = type == TLU_UINT8 ? (TluRange){0, 255} : tlu_range_of_bits(bits);
    TluBytes layout = {NULL, pick(random, 1, 20), terms, .is_along = g_rand_boolean(random)};
    TluShape shape = layout.is_along ? SHAPE(layout.lines, terms) : SHAPE(terms, layout.lines);
    TluShape zeros = g_rand_boolean(random) ? TLU_SCALAR_SHAPE : SHAPE(shape.dims[1]);
    Operand operand = {random_tensor(arena, random, type, shape, range),
                       random_tensor(arena, random, type, zeros, range),
                       {layout, .is_right = is_right}};
    EXPECT(tlu_matrix_split(arena, operand.values, operand.zero, &operand.matrix, NULL));
    EXPECT(g_rand_boolean(random) || tlu_matrix_sum(arena, &operand.matrix, 1, NULL));
    return operand;
}

static int64_t centred(const Operand *operand, int64_t line, int64_t term) {
    TluBytes it = operand->matrix.lowest;
    int64_t at = it.is_along ? line * it.terms + term : term * it.lines + line;
    return tlu_tensor_get_int(operand->values, at) -
           tlu_tensor_get_int(operand->zero, at % operand->zero->count);
}

TEST(Exec, MultipliesMatricesOfAnyWidth) {
    for (guint seed = 0; seed < 300 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(TluArena) arena = tlu_arena_new();
        int64_t terms = pick(random, 0, seed % 5 ? 9 : 600), sums[20 * 20], bias[20 * 20];
        int bits = seed % 2 ? 8 : (int)pick(random, 2, 42);
        Operand a = random_operand(arena, random, bits, terms, false);
        Operand b = random_operand(arena, random, seed % 2 ? 8 : 50 - bits, terms, true);
        int64_t rows = a.matrix.lowest.lines, columns = b.matrix.lowest.lines;
        for (int64_t i = 0; i < rows * columns; i++)
            bias[i] = pick(random, -999, 999);
        TluSums to = {
            sums, seed % 4 != 1, columns, bias, {columns * pick(random, 0, 1), pick(random, 0, 1)}};
        TluTensor found = {to.is_wide ? TLU_INT64 : TLU_INT32, .data = sums};
        EXPECT(tlu_matrix_multiply(&a.matrix, &b.matrix, to, NULL));
        for (int64_t i = 0; i < rows * columns && !shim_failed(); i++) {
            int64_t sum = bias[i / columns * to.bias_steps[0] + i % columns * to.bias_steps[1]];
            for (int64_t k = 0; k < terms; k++)
                sum += centred(&a, i / columns, k) * centred(&b, i % columns, k);
            EXPECT_THAT(tlu_tensor_get_int(&found, i) == sum, "seed %u", seed);
        }
    }
}

// A random way to slide, with the shapes of the input, the weights and the result.
typedef struct {
    TluSliding sliding;
    TluShape x, w, y;
    bool is_transposed;
} Geometry;

static Geometry random_geometry(GRand *random, bool is_transposed, bool pools) {
    int axes = (int)pick(random, 1, 3);
    int64_t groups = pick(random, 1, 3), inputs = pools ? 1 : pick(random, 1, 3);
    int64_t outputs = pools ? 1 : pick(random, 1, 3), batch = pick(random, 1, 2);
    Geometry it = {
        {pools ? 1 : groups, .rounds_up = pools && g_rand_boolean(random)},
        {axes + 2, {batch, groups * inputs}},
        {axes + 2, {groups * (is_transposed ? inputs : outputs), is_transposed ? outputs : inputs}},
        {axes + 2, {batch, groups * outputs}},
        is_transposed};
    for (int k = 0; k < axes; k++) {
        TluSlide *slide = &it.sliding.slides[k];
        *slide =
            (TluSlide){0, pick(random, 1, 3), pick(random, 1, 3), .dilation = pick(random, 1, 2)};
        slide->input = tlu_slide_span(slide) + pick(random, 1, 40 / (axes * axes * axes));
        slide->padding_before = pick(random, 0, slide->kernel - 1);
        slide->padding_after = pick(random, 0, slide->kernel - 1);
        it.x.dims[k + 2] = slide->input;
        it.w.dims[k + 2] = slide->kernel;
        it.y.dims[k + 2] = is_transposed ? tlu_slide_places_transposed(slide) + pick(random, 0, 1)
                                         : tlu_slide_places(slide, it.sliding.rounds_up);
    }
    return it;
}

// The element of a channel of the input that a tap brings to an element of the result, or -1.
static int64_t source_of(const Geometry *it, int64_t element, int64_t tap) {
    int64_t source = 0;
    for (int64_t axis = it->y.rank - 1, step = 1; axis >= 2; step *= it->x.dims[axis--]) {
        const TluSlide *slide = &it->sliding.slides[axis - 2];
        int64_t place = element % it->y.dims[axis];
        int64_t offset = tap % slide->kernel * slide->dilation - slide->padding_before;
        int64_t at =
            it->is_transposed ? (place - offset) / slide->stride : place * slide->stride + offset;
        if (at < 0 || at >= slide->input || (it->is_transposed && (place - offset) % slide->stride))
            return -1;
        source += at * step;
        element /= it->y.dims[axis];
        tap /= slide->kernel;
    }
    return source;
}

// The operands' zero points are 3 and -2, and the bias is 7. With no weights, it is a pool.
static double plain_slide(const Geometry *it, const TluTensor *x, const TluTensor *w, bool sums,
                          int64_t element) {
    int64_t taps = tlu_shape_span(&it->w, 2, it->w.rank),
            size = tlu_shape_span(&it->x, 2, it->x.rank);
    int64_t groups = w ? it->sliding.groups : it->x.dims[1];
    int64_t inputs = it->x.dims[1] / groups, outputs = it->y.dims[1] / groups;
    int64_t channel = element / tlu_shape_span(&it->y, 2, it->y.rank);
    int64_t own = channel % outputs, group = channel / outputs % groups;
    double total = w ? 7 : sums ? 0 : -INFINITY;
    for (int64_t c = 0; c < inputs; c++)
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t source = source_of(it, element, tap);
            int64_t kernel = it->is_transposed ? (group * inputs + c) * outputs + own
                                               : (group * outputs + own) * inputs + c;
            if (source < 0)
                continue;
            double value = tlu_tensor_get(x, (channel / outputs * inputs + c) * size + source);
            value = w ? (value - 3) * (tlu_tensor_get(w, kernel * taps + tap) + 2) : value;
            total = sums ? total + value : fmax(total, value);
        }
    return total;
}

static const TluTensor *run_to(SmallNet self, TluNetNode *node, const TluTensor *input) {
    GPtrArray *wanted = tlu_arena_pointers(self.arena);
    GArray *outliers = tlu_arena_array(self.arena, sizeof(TluOutlier));
    g_ptr_array_add(wanted, node);
    g_autoptr(GError) error = NULL;
    TluExecution execution = {self.net, self.plan, NULL, tlu_kernel_at(0), .wanted = wanted};
    const TluExecutor *executor = tlu_net_check(self.net, self.plan, &error)
                                      ? tlu_executor_new(self.arena, &execution, &error)
                                      : NULL;
    const TluTensor *result = NULL;
    bool is_done =
        executor && tlu_executor_run(executor, self.arena, &input, &result, outliers, &error);
    EXPECT_THAT(is_done && !outliers->len, "%s", error ? error->message : "an outlier");
    return is_done ? result : NULL;
}

TEST(Exec, ConvolvesAndPoolsAlongOneToThreeAxes) {
    for (guint seed = 0; seed < 160 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_auto(SmallNet) self = small_net();
        bool pools = seed % 4 >= 2;
        Geometry it = random_geometry(random, seed % 4 == 1, pools);
        TluRange range = tlu_range_of_bits(seed % 3 ? 8 : 30);
        const TluTensor *x =
            random_tensor(self.arena, random, TLU_INT8, it.x, tlu_range_of_bits(8));
        const TluTensor *w = random_tensor(self.arena, random, TLU_FLOAT64, it.w, range);
        TluNetNode *operands[] = {
            small_input(self, it.x, small_number(self, -128), small_number(self, 127)),
            small_constant(self, it.w, w->data), small_number(self, 3), small_number(self, -2),
            small_number(self, 7)};
        TluNetNode *node =
            NODE(self, pools ? TLU_NET_POOL : TLU_NET_CONVOLUTION, .variant = seed % 2,
                 .shape = it.y, .operands = operands, .operand_count = pools ? 1 : 5,
                 .sliding = &it.sliding, .attribute_count = tlu_sliding_size(it.y.rank - 2));
        const TluTensor *y = run_to(self, node, x);
        for (int64_t i = 0; y && i < y->count && !shim_failed(); i++)
            EXPECT_THAT(tlu_tensor_get(y, i) ==
                            plain_slide(&it, x, pools ? NULL : w, seed % 4 != 3, i),
                        "seed %u, element %" PRId64, seed, i);
    }
}

// Returns whether the shortcut was sure.
static bool check_shortcut(TluShortcut shortcut, int64_t x, int64_t expected, guint seed) {
    double found = tlu_shortcut_apply(shortcut, (double)x, NAN);
    EXPECT_THAT(isnan(found) || found == (double)expected, "seed %u, at %" PRId64, seed, x);
    return !isnan(found);
}

// The steps of a line, rising or falling, with each threshold moved a little.
TEST(Exec, AShortcutOfThresholdsIsRightOrInDoubt) {
    int64_t sure = 0, all = 0;
    for (guint seed = 0; seed < 200 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int64_t at[20], values[21] = {pick(random, -99, 99)};
        int64_t start = pick(random, -9, 9) * (INT64_C(1) << seed % 48), step = seed % 2 ? 1 : -1;
        uint32_t count = (uint32_t)pick(random, 0, 20);
        double gap = g_rand_double_range(random, 4, 90);
        for (uint32_t k = 0; k < count; k++) {
            at[k] = start + (int64_t)(gap * k) + pick(random, 0, seed % 3);
            values[k + 1] = values[k] + step * (seed % 7 ? 1 : pick(random, -1, 2));
        }
        TluUnary unary = tlu_unary_of_thresholds((TluThresholds){count, at, values});
        TluShortcut shortcut = tlu_shortcut_of_unary(&unary);
        for (int64_t x = start - 200, reached = 0; x < start + (int64_t)(gap * count) + 200;
             x++, all++) {
            reached += reached < count && at[reached] <= x;
            sure += check_shortcut(shortcut, x, values[reached], seed);
        }
    }
    EXPECT(sure > all * 3 / 4);
}

// Each is tried at both sides of some of its steps, which is where rounding could matter.
TEST(Exec, AShortcutOfAnAffineFormOrARebaseIsRightOrInDoubt) {
    int64_t sure = 0, all = 0;
    for (guint seed = 0; seed < 2000 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int bits = (int)pick(random, 1, 31), shift = (int)pick(random, 0, bits + 14);
        int64_t reach = INT64_C(1) << pick(random, 4, 58 - MAX(bits, 10));
        int64_t multiplier = seed % 3 ? pick(random, 1, INT64_C(1) << bits) : INT64_C(1) << bits;
        TluRange range = tlu_range_of_bits((int)pick(random, 2, 50));
        TluRebase rebase = {multiplier, pick(random, -3, 3),
                            range.lo,   range.hi,
                            shift,      (uint8_t)pick(random, TLU_BY_AWAY, TLU_BY_DOUBLE)};
        TluUnary affine = tlu_unary_of_affine((TluAffine){{-reach / 2, reach / 3},
                                                          range,
                                                          seed % 2 ? multiplier : -multiplier,
                                                          pick(random, -multiplier, multiplier),
                                                          shift});
        TluShortcut of_rebase = tlu_shortcut_of_rebase(&rebase, (double)reach);
        TluShortcut of_affine = tlu_shortcut_of_unary(&affine);
        for (int i = 0; i < 200; i++, all += 2) {
            double slope = of_rebase.slope,
                   half = rint(2 * slope * (double)pick(random, -reach, reach)) / 2;
            int64_t x = (int64_t)(half / slope) + pick(random, -1, 1);
            x = CLAMP(x, -reach, reach);
            sure += check_shortcut(of_rebase, x, tlu_rebase_apply(&rebase, x), seed);
            sure += check_shortcut(of_affine, x, tlu_affine_apply(&affine.affine, x), seed);
        }
    }
    EXPECT(sure > all / 2);
}

TEST(Exec, BlocksMayStartAtAnyElement) {
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    g_autoptr(TluArena) arena = tlu_arena_new();
    const TluTensor *x =
        random_tensor(arena, random, TLU_INT16, SHAPE(5, 1, 7, 1), tlu_range_of_bits(16));
    TluTensor *y = tlu_tensor_new(arena, TLU_INT32, &SHAPE(2, 5, 3, 7, 11));
    for (int64_t first = 0, end; first < y->count; first = end) {
        end = first + pick(random, 1, 500);
        end = MIN(end, y->count);
        for (TluBlocks *it = tlu_blocks_new(arena, &x, 1, y, first, end); tlu_blocks_next(it);)
            memcpy(it->out, it->in[0], sizeof it->in[0]);
    }
    for (int64_t i = 0; i < y->count; i++)
        EXPECT_EQ(tlu_tensor_get(y, i), tlu_tensor_get(x, i / 231 % 5 * 7 + i / 11 % 7));
}

TEST(Exec, StoresOneNanOnEveryProcessor) {
    static const TluType TYPES[] = {TLU_FLOAT64, TLU_FLOAT32, TLU_FLOAT16, TLU_BFLOAT16};
    g_autoptr(TluArena) arena = tlu_arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++) {
        TluTensor *tensor = tlu_tensor_new(arena, TYPES[i], &TLU_SCALAR_SHAPE);
        tlu_tensor_write(tensor, 0, 1, &(double){-NAN});
        double stored = tlu_tensor_get(tensor, 0);
        EXPECT_THAT(isnan(stored) && !signbit(stored), "%s", tlu_type_name(TYPES[i]));
    }
}
