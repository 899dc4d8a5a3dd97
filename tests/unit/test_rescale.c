// The estimate of a rescale, against the scalar evaluator, where the function is nearest to a tie.
#include <math.h>

#include "src/kernel/evaluator.h"
#include "tests/shim/shim.h"
#include "tests/unit/program_text.h"
#include "tests/unit/quantizers.h"

static double pick(GRand *random, const double *choices, size_t count) {
    return choices[g_rand_int_range(random, 0, (int)count)];
}
#define PICK(random, ...)                                                                          \
    pick(random, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

// Most are as models have them. The others lie at or past the limits of the estimate.
static TluProgram random_rescale(GRand *random, TluArena *arena, bool is_odd, float divisor) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    double floor =
        is_odd ? PICK(random, 0, -0.0, 0.5, -2.5, 300, INFINITY) * divisor : PICK(random, 0, NAN);
    double zero =
        is_odd ? PICK(random, 0, -0.0, 0.5, 1024, 3e7) : g_rand_int_range(random, -128, 128);
    double lo =
        is_odd ? PICK(random, -1024, -0.0, 0, -7.5, 200) : PICK(random, -128, -1024, -32768);
    TluRef y =
        dequantized(builder, tlu_emit_input(builder, 0), tlu_emit_param(builder, 0, TLU_F64), 0);
    y = isnan(floor) ? y : in_float32(builder, TLU_MAX, y, tlu_emit_literal(builder, (float)floor));
    y = quantized(builder, y, divisor, zero, lo, is_odd ? PICK(random, 127, -0.0, 99.5) : -lo - 1);
    return tlu_builder_finish(builder, arena, y, 1, 1);
}

static bool is_same(double a, double b) {
    return a == b ? !signbit(a) == !signbit(b) : isnan(a) && isnan(b);
}

static void expect_block(const TluProgram *program, double factor, double start, guint32 seed) {
    _Alignas(64) double got[TLU_BLOCK], expected[TLU_BLOCK];
    g_autofree double *scratch = g_new(double, program->length);
    for (int i = 0; i < TLU_BLOCK; i++)
        expected[i] = tlu_program_run(program, &(double){start + i}, &factor, scratch);
    for (size_t k = 0; tlu_kernel_at(k); k++) {
        g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(k), program, false);
        tlu_evaluator_bind(evaluator, &factor);
        tlu_evaluate(evaluator, &(TluFeed){NULL, start, 1}, TLU_BLOCK, got);
        int i = 0;
        while (i < TLU_BLOCK && is_same(got[i], expected[i]))
            i++;
        if (i < TLU_BLOCK)
            EXPECT_THAT(false, "seed %u, %s: %g at %.0f, not %g%s", seed, tlu_kernel_at(k)->name,
                        got[i], start + i, expected[i], program_text(program));
    }
}

TEST(Kernels, EstimateNoRescaleWronglyBesideATie) {
    for (guint32 seed = 0; seed < 12000 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        bool is_odd = seed % 4 == 0;
        double span = is_odd ? 140 : 10, sign = PICK(random, 1, 1, -1);
        float divisor =
            (float)(exp2(g_rand_double_range(random, -span, MIN(span, 127))) * (is_odd ? sign : 1));
        double slope = exp2(g_rand_double_range(random, -36, 2)) * PICK(random, 1, 1, -1);
        double tie = rint(exp2(g_rand_double_range(random, -2, 10))) * PICK(random, 1, -1) + 0.5;
        TluProgram program = random_rescale(random, arena, is_odd, divisor);
        // The tie is passed just before the block, inside it or just after it.
        double start = rint(tie / slope * (1 + g_rand_double_range(random, -1, 1) * 0x1p-22));
        expect_block(&program, slope * divisor, start - g_rand_int_range(random, 0, TLU_BLOCK),
                     seed);
    }
}

TEST(Kernels, HaveAnEstimateForTheUsualRescale) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    for (int trial = 0; trial < 8; trial++) {
        TluProgram program = random_rescale(random, arena, false, 0.05F);
        EXPECT(tlu_tape_compile(arena, &program, false).rescale[TLU_RESCALE_FACTOR] != NULL);
    }
    EXPECT(tlu_rescale_estimate((double[]){1e-4, 0, 0.05F, -100, -128, 127}).safe > 0.499);
}
