// Every kernel, and the intervals, against the plain scalar evaluator.
#include <fenv.h>
#include <string.h>

#include "src/program/interval.h"
#include "tests/shim/shim.h"
#include "verify/selftest.h"

TEST(Kernels, EqualTheScalarEvaluatorOnRandomPrograms) {
    for (uint32_t seed = 0; seed < 3000 && !shim_failed(); seed++)
        for (size_t k = 0; tlu_kernel_at(k); k++) {
            const char *fault = tlu_test_kernel(tlu_kernel_at(k), seed);
            EXPECT_THAT(!fault, "seed %u, %s: %s", seed, tlu_kernel_at(k)->name,
                        fault ? fault : "");
        }
}

TEST(Intervals, HoldEveryValueAndTrendOfRandomPrograms) {
    for (uint32_t seed = 10000; seed < 14000 && !shim_failed(); seed++)
        EXPECT_THAT(!tlu_test_intervals(seed), "seed %u", seed);
}

// GCC 12 drops this pair of roundings if it can see them together.
TEST(Intervals, HaveBothEndsRoundedToTheirPrecision) {
    TluInstruction input = {.op = TLU_INPUT, .precision = TLU_F32};
    TluProgram program = {.code = &input, .length = 1, .inputs = 1};
    TluInterval whole = tlu_interval(0x1p24 + 1, 0x1p24 + 3), scratch;
    TluInterval rounded = tlu_interval_run(&program, &whole, NULL, &scratch);
    EXPECT_EQ(rounded.lo, 0x1p24);
    EXPECT_EQ(rounded.hi, 0x1p24 + 4);
}

static size_t run_off_by_one(const TluMachine *machine, const TluFeed *feeds, size_t tiles,
                             double *out, double awaited) {
    size_t done = tlu_kernel_at(0)->run(machine, feeds, tiles, out, awaited);
    if (out)
        out[0] += 1;
    return done;
}

TEST(Selftest, CatchesAKernelThatIsWrongInOneLane) {
    TluKernel faulty = {"faulty", tlu_kernel_at(0)->tile, run_off_by_one, &faulty};
    int caught = 0;
    for (uint32_t seed = 0; seed < 20; seed++)
        caught += tlu_test_kernel(&faulty, seed) != NULL;
    EXPECT(caught >= 10);
}

TEST(Selftest, CatchesEachOtherRoundingMode) {
    static const int MODES[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    EXPECT(!tlu_test_floating_point()); // first, since new threads would inherit the mode
    for (size_t i = 0; i < G_N_ELEMENTS(MODES); i++) {
        fesetround(MODES[i]);
        const char *fault = tlu_test_floating_point();
        fesetround(FE_TONEAREST);
        EXPECT(fault && strstr(fault, "nearest"));
    }
}

TEST(Kernels, AnUnknownInstructionSetIsRefusedByName) {
    g_autoptr(GError) error = NULL;
    EXPECT(tlu_kernel_select("SCALAR", NULL) != NULL);
    EXPECT(tlu_kernel_select("neon9", &error) == NULL);
    EXPECT(error && strstr(error->message, "neon9") && strstr(error->message, "scalar"));
}
