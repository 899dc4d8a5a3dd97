// A bracket's true margins are so thin that a wrong rule would show only at a rare input. Its rules
// must hold for any margins, so here they are wide and uneven.
#include <float.h>
#include <math.h>

#include "src/kernel/bracket.h"
#include "tests/shim/shim.h"
#include "verify/random.h"

static double far_below(GRand *random, double estimate, double margin) {
    double capped = estimate > DBL_MAX ? DBL_MAX : estimate;
    return capped - g_rand_double_range(random, 0.01, 1) * margin * (fabs(capped) + 0.125);
}

static double run_loosely(GRand *random, const TluProgram *program, const double *inputs,
                          const double *params, double *values) {
    double margin = ldexp(1, -g_rand_int_range(random, 1, 16));
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        double sign = it->op == TLU_BELOW ? 1 : -1;
        values[at] =
            it->op < TLU_PRIMITIVES
                ? tlu_instruction_run(it, inputs, params, values)
                : tlu_round(sign * far_below(random, sign * values[it->operands[0]], margin),
                            it->precision);
    }
    return values[program->length - 1];
}

// Returns how many inputs a bracket with estimates decided.
static int try_program(uint32_t seed) {
    enum { REACH = 1 << 10, INPUTS = 12 };
    g_autoptr(TluArena) arena = tlu_arena_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    double params[TLU_RANDOM_PARAMS];
    TluProgram program = tlu_random_program(random, arena, 1, REACH, params);
    TluBracket bracket = tlu_bracket(arena, &program, seed % 8 == 0);
    double *exact = tlu_new(arena, double, program.length);
    double *loose = tlu_new(arena, double, bracket.program.length);
    int decided = 0;
    for (int i = 0; bracket.estimates && i < INPUTS; i++) {
        double x = g_rand_int_range(random, -REACH, REACH);
        double expected = tlu_program_run(&program, &x, params, exact);
        double got = run_loosely(random, &bracket.program, &x, exact, loose);
        EXPECT_THAT(isnan(got) || got == expected, "seed %u at %g: %g, not %g", seed, x, got,
                    expected);
        decided += !isnan(got);
    }
    return decided;
}

TEST(Brackets, DecideRightlyOrNotAtAllUnderWideMargins) {
    enum { PROGRAMS = 30000 };
    int decided = 0;
    for (uint32_t seed = 0; seed < PROGRAMS && !shim_failed(); seed++)
        decided += try_program(seed);
    EXPECT(decided > PROGRAMS);
}
