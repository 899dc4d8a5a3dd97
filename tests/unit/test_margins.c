// Each estimate of an elementary function, from each kernel and from the intervals' libm, against
// MPFR. TLUFORGE_SAMPLES sets how many random arguments each function gets.
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/kernel/kernel.h"
#include "src/program/builder.h"
#include "src/program/interval.h"
#include "tests/shim/shim.h"

enum { BATCH = 384, USUAL_SAMPLES = 20000 }; // a batch is whole tiles of every kernel

// The share of the margin that an estimate may use.
#define ALLOWED 0x1p-6

typedef struct {
    _Alignas(64) double a[BATCH], b[BATCH];
    double exact[BATCH];
    double worst; // share of the margin, so far
    TluPrimitive op;
} Trial;

// The kernel's raw estimates, with no bounds around them.
static void estimate(const TluKernel *kernel, const Trial *trial, double *out) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef a = tlu_emit_input(builder, 0);
    TluRef value = trial->op == TLU_POW ? tlu_emit2(builder, TLU_POW, a, tlu_emit_input(builder, 1))
                                        : tlu_emit1(builder, trial->op, a);
    TluProgram program = tlu_builder_finish(builder, arena, value, 2, 0);
    TluTape tape = tlu_tape_compile(arena, &program, false);
    double *slots = g_aligned_alloc0(tape.slots + 1, kernel->tile * sizeof(double), 64);
    TluMachine machine = {tape.uops, NULL, tlu_new(arena, TluExpansion, tape.length),
                          .slots = tlu_arena_adopt(arena, slots, g_aligned_free)};
    kernel->run(&machine, (TluFeed[]){{.values = trial->a}, {.values = trial->b}},
                BATCH / kernel->tile, out, 0);
}

// Where the true value is huge, an estimate need only be so too.
static double share_of_margin(double estimated, double exact) {
    if (fabs(estimated) >= TLU_ESTIMATE_HUGE && fabs(exact) >= TLU_ESTIMATE_HUGE &&
        (estimated > 0) == (exact > 0) && (isinf(estimated) || isinf(exact)))
        return 0;
    return fabs(estimated - exact) / (fabs(exact) * TLU_ESTIMATE_MARGIN + TLU_ESTIMATE_SLACK);
}

// A kernel that gives NaN leaves the point to MPFR. The intervals have no such way out.
static void judge(Trial *trial, const char *source, const double *estimates, bool may_decline) {
    for (int i = 0; i < BATCH && !shim_failed(); i++) {
        if (isnan(estimates[i]) && (may_decline || isnan(trial->exact[i])))
            continue;
        double share = share_of_margin(estimates[i], trial->exact[i]);
        trial->worst = fmax(trial->worst, share);
        EXPECT_THAT(share <= ALLOWED, "%s: %s(%a, %a) is %a, not %a", source,
                    tlu_primitive_name(trial->op), trial->a[i], trial->b[i], estimates[i],
                    trial->exact[i]);
    }
}

static void run_trial(Trial *trial) {
    double estimates[BATCH];
    for (int i = 0; i < BATCH; i++) {
        double a = trial->a[i];
        trial->exact[i] = tlu_elementary_exact(trial->op, a, trial->b[i]);
        estimates[i] = trial->op == TLU_POW            ? pow(a, trial->b[i])
                       : fabs(a) <= TLU_ESTIMATE_REACH ? tlu_elementary_estimate(trial->op, a, 0)
                                                       : trial->exact[i];
    }
    judge(trial, "libm", estimates, false);
    for (size_t k = 0; tlu_kernel_at(k); k++) {
        estimate(tlu_kernel_at(k), trial, estimates);
        judge(trial, tlu_kernel_at(k)->name, estimates, true);
    }
}

// Of any size, of a size that networks have, beside a zero or pole of sin, cos or tan, or beside 1.
static double draw(GRand *random) {
    double unit = g_rand_double_range(random, -1, 1);
    switch (g_rand_int_range(random, 0, 6)) {
    case 0: return ldexp(unit, g_rand_int_range(random, -1074, 1024));
    case 1: return ldexp(unit, g_rand_int_range(random, -60, 52));
    case 2: return rint(ldexp(unit, g_rand_int_range(random, 1, 50))) * G_PI_2;
    case 3:
        return copysign(1, unit) +
               ldexp(g_rand_double_range(random, -1, 1), -g_rand_int_range(random, 0, 54));
    default: return ldexp(unit, g_rand_int_range(random, -1, 11));
    }
}

// Neighbouring arguments take a series, and scattered ones the library.
static void draw_batch(Trial *trial, GRand *random) {
    int neighbours = 1 << g_rand_int_range(random, 0, 8);
    neighbours = g_rand_boolean(random) ? 1 : neighbours;
    for (int i = 0; i < BATCH; i++) {
        trial->a[i] =
            i % neighbours ? trial->a[i - 1] + g_rand_double(random) * 0x1p-13 : draw(random);
        trial->b[i] =
            g_rand_boolean(random) ? draw(random) : g_rand_int_range(random, -12, 13) / 2.0;
    }
}

TEST(Estimates, StayFarInsideTheMarginOnRandomArguments) {
    const char *wanted = g_getenv("TLUFORGE_SAMPLES");
    int64_t samples = wanted ? g_ascii_strtoll(wanted, NULL, 10) : USUAL_SAMPLES;
    for (TluPrimitive op = TLU_EXP; op <= TLU_POW; op++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(op);
        Trial trial = {.op = op};
        for (int64_t done = 0; done < samples && !shim_failed(); done += BATCH) {
            draw_batch(&trial, random);
            run_trial(&trial);
        }
        EXPECT(trial.worst > 0);
        printf("%-6s errs by at most 1/%.0f of the margin\n", tlu_primitive_name(op),
               floor(1 / trial.worst));
    }
}

// Where a function's domain ends, it overflows or underflows, or a library or series changes
// method.
static const double EDGES[] = {0,
                               DBL_TRUE_MIN,
                               DBL_MIN,
                               0x1p-100,
                               0x1p-53,
                               0x1p-27,
                               0x1p-6,
                               0.5,
                               1,
                               G_PI_2,
                               2,
                               G_PI,
                               6,
                               15,
                               20,
                               40,
                               100,
                               346.57,
                               700,
                               709.782712893384,
                               710.475860073944,
                               745.133219101941,
                               1e14,
                               TLU_ESTIMATE_REACH,
                               0x1p53,
                               0x1p512,
                               DBL_MAX,
                               INFINITY};

// Each edge with either sign, and the two numbers on each side of it.
static double near_edge(int number) {
    double x = EDGES[number / 10 % G_N_ELEMENTS(EDGES)];
    for (int steps = number % 5 - 2; steps; steps -= steps > 0 ? 1 : -1)
        x = nextafter(x, steps > 0 ? INFINITY : -INFINITY);
    return number % 10 < 5 ? x : -x;
}

TEST(Estimates, StayFarInsideTheMarginAtTheEdges) {
    for (TluPrimitive op = TLU_EXP; op <= TLU_POW; op++)
        for (int other = 0; other < (op == TLU_POW ? 10 * (int)G_N_ELEMENTS(EDGES) : 1); other++) {
            Trial trial = {.op = op};
            for (int i = 0; i < BATCH; i++) {
                trial.a[i] = near_edge(i);
                trial.b[i] = near_edge(other);
            }
            run_trial(&trial);
        }
}

// libm is often a unit away from the exact value, which only a float64 result shows.
TEST(Intervals, HoldTheExactValueAtBothEnds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    for (TluPrimitive op = TLU_EXP; op < TLU_POW; op++)
        for (int i = 0; i < 1000 && !shim_failed(); i++) {
            TluInstruction code[] = {{.op = TLU_INPUT}, {.op = op}};
            double lo = g_rand_double_range(random, -3, 3), ends[] = {lo, lo + 0x1p-10};
            TluInterval input = tlu_interval(ends[0], ends[1]), values[2];
            TluInterval bounds =
                tlu_interval_run(&(TluProgram){code, 2, 1, 0}, &input, NULL, values);
            for (int k = 0; k < 2; k++) {
                double exact = tlu_elementary_exact(op, ends[k], 0);
                EXPECT_THAT(isnan(exact) ? bounds.maybe_nan
                                         : exact >= bounds.lo && exact <= bounds.hi,
                            "%s(%a)", tlu_primitive_name(op), ends[k]);
            }
        }
}
