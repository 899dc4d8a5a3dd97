// Each step that the search reports, against the scalar evaluator on both sides of it.
#include <inttypes.h>
#include <math.h>

#include "src/program/builder.h"
#include "tests/shim/shim.h"
#include "verify/breakpoints.h"

typedef struct {
    int64_t reach; // of the inputs, either side of 0
    double slope;  // levels an input, above 0
    double leak;   // the slope below 0, as a part of that
    double limit;  // where it saturates
} Shape;

static TluProgram leaky_rescaling(TluArena *arena, Shape shape) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = tlu_emit_input(builder, 0);
    TluRef below =
        tlu_emit_with(builder, TLU_MUL, tlu_emit_with(builder, TLU_MIN, x, 0), shape.leak);
    TluRef y = tlu_emit2(builder, TLU_ADD, tlu_emit_with(builder, TLU_MAX, x, 0), below);
    y = tlu_emit_round(builder, tlu_emit_with(builder, TLU_MUL, y, shape.slope), TLU_F32);
    y = tlu_emit_with(builder, TLU_MAX, tlu_emit1(builder, TLU_RINT, y), -shape.limit);
    return tlu_builder_finish(builder, arena, tlu_emit_with(builder, TLU_MIN, y, shape.limit), 1,
                              0);
}

static double value_at(const TluProgram *program, int64_t x) {
    g_autofree double *scratch = g_new(double, program->length);
    return tlu_program_run(program, &(double){(double)x}, NULL, scratch);
}

static void expect_only_these(TluBreakpointSearch search, double *ends) {
    static const double MISTAKES[] = {1, -1, 0x1p-3, NAN, INFINITY, 0x1p53};
    double *end = &ends[(uint64_t)search.slope.inputs.hi % (uint64_t)search.slope.levels],
           right = *end;
    EXPECT(tlu_breakpoints_confirm(&search, ends));
    for (size_t k = 0; k < G_N_ELEMENTS(MISTAKES); k++) {
        *end = right + MISTAKES[k];
        EXPECT_THAT(*end == right || !tlu_breakpoints_confirm(&search, ends), "%a passes for %a",
                    *end, right);
    }
}

// Returns the evaluations that it took.
static uint64_t expect_every_step(Shape shape, const TluKernel *kernel, bool may_be_even) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluProgram program = leaky_rescaling(arena, shape);
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, &program, shape.reach <= 1 << 23);
    double start = value_at(&program, -shape.reach), direction = copysign(1, shape.slope);
    int levels = (int)fabs(value_at(&program, shape.reach) - start);
    TluBreakpointSearch search = {
        evaluator,
        0,
        {{-shape.reach, shape.reach}, (int64_t)start, (int64_t)direction, levels},
        .may_be_even = may_be_even};
    _Alignas(64) double ends[TLU_BLOCK];
    tlu_evaluator_bind(evaluator, NULL);
    if (!levels)
        return 0;
    tlu_breakpoints_find(&search, ends);
    for (int k = 0; k < levels && !shim_failed(); k++)
        EXPECT_THAT((value_at(&program, (int64_t)ends[k]) - start) * direction <= k &&
                        (value_at(&program, (int64_t)ends[k] + 1) - start) * direction > k,
                    "level %d ends at %.0f with {%" PRId64 ", %a, %a, %g} on %s", k, ends[k],
                    shape.reach, shape.slope, shape.leak, shape.limit, kernel->name);
    expect_only_these(search, ends);
    return search.evaluations;
}

// A leak near 1 bends the line so little that only some steps leave their guessed windows.
static Shape random_shape(GRand *random) {
    double reach = exp2(g_rand_double_range(random, 1, 52));
    double slope = exp2(g_rand_double_range(random, 0, 14)) / reach;
    double bend =
        exp2(g_rand_double_range(random, 0, 8)) / reach * (g_rand_boolean(random) ? 1 : -1);
    double leaks[] = {0, 1, 0.1, 1 + fmax(bend, -1)};
    return (Shape){(int64_t)reach, g_rand_boolean(random) ? slope : -slope,
                   leaks[g_rand_int_range(random, 0, 4)],
                   g_rand_int_range(random, 1, TLU_BLOCK / 2 + 1)};
}

TEST(Breakpoints, FindEveryStepOfRandomRescalings) {
    for (guint32 seed = 0; seed < 3000 && !shim_failed(); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Shape shape = random_shape(random);
        for (size_t k = 0; tlu_kernel_at(k); k++)
            expect_every_step(shape, tlu_kernel_at(k), (seed + k) % 4 != 0);
    }
}

TEST(Breakpoints, TakeAFewEvaluationsALevelWhereTheyAreEven) {
    Shape shape = {1 << 22, 1 / 3217.0, 1, 127};
    EXPECT(expect_every_step(shape, tlu_kernel_at(0), true) < 4 * 254);
    EXPECT(expect_every_step(shape, tlu_kernel_at(0), false) > 10 * 254);
}
