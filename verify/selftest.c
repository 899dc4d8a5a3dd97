#include "verify/selftest.h"

#include <float.h>
#include <math.h>

#include "src/kernel/evaluator.h"
#include "src/program/interval.h"
#include "verify/random.h"

// The operands are volatile, so that the processor computes these and not the compiler.
static const char *floating_point_fault(void) {
    volatile double one = 1, least = DBL_MIN, above_one = 1 + 0x1p-30;
    volatile float least_narrow = FLT_MIN;
    if (one + 0x1p-53 != 1 || one - 0x1p-55 != 1 || one + 0x3p-53 != 1 + 0x1p-51)
        return "sums are not rounded to the nearest, with ties to even";
    volatile double subnormal = least / 4;
    volatile float subnormal_narrow = least_narrow / 4;
    if (subnormal * 4 != least || subnormal_narrow * 4 != least_narrow)
        return "subnormal numbers are flushed to zero, as by a library built with -ffast-math";
    if (above_one * above_one - (1 + 0x1p-29) != 0)
        return "a product is not rounded before it is added";
    return NULL;
}

const char *tlu_test_floating_point(void) {
    const char *fault = NULL;
#pragma omp parallel default(none) shared(fault)
#pragma omp critical
    fault = fault ? fault : floating_point_fault();
    return fault;
}

typedef struct {
    TluProgram program;
    double params[TLU_RANDOM_PARAMS];
    TluFeed feeds[2];
    size_t count;
    double expected[TLU_BLOCK];
} Trial;

static void make_trial(uint32_t seed, TluArena *arena, Trial *trial) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    double reach = ldexp(1, g_rand_int_range(random, 5, 22));
    uint32_t inputs = g_rand_int_range(random, 0, 4) ? 1 : 2;
    trial->program = tlu_random_program(random, arena, inputs, reach, trial->params);
    trial->count = (size_t)g_rand_int_range(random, 1, TLU_BLOCK + 1);
    if (seed % 4 == 0) // few enough for the small kernels
        trial->count = trial->count % 32 + 1;
    for (uint32_t k = 0; k < inputs; k++) {
        double stride = k ? 0 : ceil(g_rand_double(random) * reach / (double)trial->count);
        trial->feeds[k] = (TluFeed){NULL, rint(g_rand_double_range(random, -reach, 1)), stride};
    }
    double *values = tlu_new(arena, double, trial->program.length);
    for (size_t i = 0; i < trial->count; i++) {
        double x[] = {trial->feeds[0].start + (double)i * trial->feeds[0].stride,
                      trial->feeds[1].start};
        trial->expected[i] = tlu_program_run(&trial->program, x, trial->params, values);
    }
}

static bool same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

const char *tlu_test_kernel(const TluKernel *kernel, uint32_t seed) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Trial trial = {0};
    make_trial(seed, arena, &trial);
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, &trial.program, seed % 2);
    double got[TLU_BLOCK];
    tlu_evaluator_bind(evaluator, trial.params);
    tlu_evaluate(evaluator, trial.feeds, trial.count, got);
    uint64_t run = tlu_evaluate_while(evaluator, trial.feeds, trial.count, trial.expected[0]);
    for (size_t i = 0; i < trial.count; i++) {
        if (!same(got[i], trial.expected[i]))
            return "a value differs from the reference";
        if (i < run && !same(got[i], trial.expected[0]))
            return "a run that should have one value contains another";
    }
    return NULL;
}

static bool agrees(TluInterval bounds, const double *values, size_t i) {
    if (isnan(values[i]))
        return bounds.maybe_nan;
    double rise = i ? values[i] - values[i - 1] : 0;
    return values[i] >= bounds.lo && values[i] <= bounds.hi &&
           (bounds.trend == TLU_TURNING || rise == 0 ||
            bounds.trend == (rise > 0 ? TLU_RISING : TLU_FALLING));
}

const char *tlu_test_intervals(uint32_t seed) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    Trial trial = {0};
    make_trial(seed, arena, &trial);
    const TluFeed *feeds = trial.feeds;
    TluInterval *values = tlu_new(arena, TluInterval, trial.program.length);
    TluInterval box[] = {
        tlu_interval(feeds[0].start, feeds[0].start + (double)trial.count * feeds[0].stride),
        tlu_interval(feeds[1].start, feeds[1].start)};
    TluInterval bounds = tlu_interval_run(&trial.program, box, trial.params, values);
    for (size_t i = 0; i < trial.count; i++)
        if (!agrees(bounds, trial.expected, i))
            return "a value leaves its interval, or goes against its trend";
    return NULL;
}
