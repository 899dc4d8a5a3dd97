// Every kernel, and the intervals, against the plain scalar evaluator.
#include <math.h>

#include "src/kernel/evaluator.h"
#include "src/program/interval.h"
#include "tests/shim/shim.h"
#include "tests/unit/random_program.h"

typedef struct {
    TluProgram program;
    double params[RANDOM_PARAMS];
    TluFeed feeds[2];
    size_t count;
    double expected[TLU_BLOCK];
} Trial;

static void make_trial(guint32 seed, TluArena *arena, Trial *trial) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    double reach = ldexp(1, g_rand_int_range(random, 5, 22));
    uint32_t inputs = g_rand_int_range(random, 0, 4) ? 1 : 2;
    trial->program = random_program(random, arena, inputs, reach, trial->params);
    trial->count = (size_t)g_rand_int_range(random, 1, TLU_BLOCK + 1);
    for (uint32_t k = 0; k < inputs; k++) {
        double step = k ? 0 : ceil(g_rand_double(random) * reach / (double)trial->count);
        trial->feeds[k] = (TluFeed){NULL, rint(g_rand_double_range(random, -reach, 1)), step};
    }
    double *values = tlu_new(arena, double, trial->program.length);
    for (size_t i = 0; i < trial->count; i++) {
        double x[2] = {trial->feeds[0].start + (double)i * trial->feeds[0].step,
                       trial->feeds[1].start};
        trial->expected[i] = tlu_program_run(&trial->program, x, trial->params, values);
    }
}

static bool same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static void check_kernel(const TluKernel *kernel, const Trial *trial, bool narrow, guint32 seed) {
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, &trial->program, narrow);
    double got[TLU_BLOCK];
    tlu_evaluator_bind(evaluator, trial->params);
    tlu_evaluate(evaluator, trial->feeds, trial->count, got);
    uint64_t run = tlu_evaluate_while(evaluator, trial->feeds, trial->count, trial->expected[0]);
    for (size_t i = 0; i < trial->count && !shim_failed(); i++)
        if (!same(got[i], trial->expected[i]) || (i < run && !same(got[i], trial->expected[0])))
            EXPECT_THAT(false, "seed %u, %s, point %zu: %g, not %g%s", seed, kernel->name, i,
                        got[i], trial->expected[i], program_text(&trial->program));
}

TEST(Kernels, EqualTheScalarEvaluatorOnRandomPrograms) {
    for (guint32 seed = 0; seed < 3000 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = {0};
        make_trial(seed, arena, &trial);
        for (size_t k = 0; tlu_kernel_at(k); k++)
            check_kernel(tlu_kernel_at(k), &trial, seed % 2, seed);
    }
}

static bool agrees(TluInterval bounds, const double *values, size_t i) {
    if (isnan(values[i]))
        return bounds.maybe_nan;
    double rise = i ? values[i] - values[i - 1] : 0;
    return values[i] >= bounds.lo && values[i] <= bounds.hi &&
           (bounds.trend == TLU_TURNING || rise == 0 ||
            bounds.trend == (rise > 0 ? TLU_RISING : TLU_FALLING));
}

TEST(Intervals, HoldEveryValueAndTrendOfRandomPrograms) {
    for (guint32 seed = 10000; seed < 14000 && !shim_failed(); seed++) {
        g_autoptr(TluArena) arena = tlu_arena_new();
        Trial trial = {0};
        make_trial(seed, arena, &trial);
        const TluFeed *feeds = trial.feeds;
        TluInterval *values = tlu_new(arena, TluInterval, trial.program.length);
        TluInterval box[2] = {
            tlu_interval(feeds[0].start, feeds[0].start + (double)trial.count * feeds[0].step),
            tlu_interval(feeds[1].start, feeds[1].start)};
        TluInterval bounds = tlu_interval_run(&trial.program, box, trial.params, values);
        for (size_t i = 0; i < trial.count && !shim_failed(); i++)
            if (!agrees(bounds, trial.expected, i))
                EXPECT_THAT(false, "seed %u, point %zu: %g against [%g, %g], trend %d%s", seed, i,
                            trial.expected[i], bounds.lo, bounds.hi, bounds.trend,
                            program_text(&trial.program));
    }
}

TEST(Kernels, AnUnknownInstructionSetIsRefusedByName) {
    g_autoptr(GError) error = NULL;
    EXPECT(tlu_kernel_select("SCALAR", NULL) != NULL);
    EXPECT(tlu_kernel_select("neon9", &error) == NULL);
    EXPECT(error && strstr(error->message, "neon9") && strstr(error->message, "scalar"));
}
