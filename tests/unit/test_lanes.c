// Each kernel on the values that instruction sets disagree about, which random programs seldom
// meet.
#include <float.h>
#include <math.h>

#include "src/kernel/evaluator.h"
#include "tests/shim/shim.h"

// Zeros and NaNs of both signs, ties, and numbers beyond int32, int64 and float32.
static const double AWKWARD[] = {0,        -0.0,         NAN,          -NAN,         0.5,
                                 -0.5,     1.5,          -2.5,         INFINITY,     -INFINITY,
                                 0x1p-149, DBL_TRUE_MIN, 0x1p31,       -0x1p70,      -1,
                                 DBL_MAX,  0x1p23 - 1.5, 0x1p52 - 1.5, 0.5 - 0x1p-54};
enum { KINDS = G_N_ELEMENTS(AWKWARD) };

static bool is_identical(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

// The second operand is both the second input and the parameter, so the program may read either.
static void expect_exact_values(const TluKernel *kernel, const TluProgram *program, double second) {
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, program, false);
    const TluInstruction *last = &program->code[program->length - 1];
    double firsts[TLU_BLOCK], seconds[TLU_BLOCK], got[TLU_BLOCK], values[3];
    second = tlu_round(second, last->precision);
    for (int i = 0; i < TLU_BLOCK; i++) {
        firsts[i] = AWKWARD[i % KINDS];
        seconds[i] = second;
    }
    tlu_evaluator_bind(evaluator, &second);
    tlu_evaluate(evaluator, (TluFeed[]){{.values = firsts}, {.values = seconds}}, TLU_BLOCK, got);
    for (int i = 0; i < TLU_BLOCK && !shim_failed(); i++) {
        double exact = tlu_program_run(program, (double[]){firsts[i], second}, &second, values);
        EXPECT_THAT(is_identical(got[i], exact), "%s: %s(%a, %a) in %s is %a, not %a", kernel->name,
                    tlu_primitive_name(last->op), firsts[i], second,
                    tlu_precision_name(last->precision), got[i], exact);
    }
}

static void expect_exact_primitive(const TluKernel *kernel, TluPrimitive op, uint8_t precision) {
    const TluInstruction seconds[] = {{TLU_INPUT, precision, {1}, 0},
                                      {TLU_PARAM, precision, {0}, 0}};
    for (size_t k = 0; k < G_N_ELEMENTS(seconds); k++) {
        TluInstruction code[] = {
            {TLU_INPUT, precision, {0}, 0}, seconds[k], {(uint8_t)op, precision, {0, 1, 0}, 0}};
        for (int i = 0; i < KINDS; i++)
            expect_exact_values(kernel, &(TluProgram){code, G_N_ELEMENTS(code), 2, 1}, AWKWARD[i]);
    }
}

TEST(Kernels, KeepSignedZerosTiesAndNans) {
    for (size_t k = 0; tlu_kernel_at(k); k++)
        for (TluPrimitive op = TLU_COPY; op < TLU_EXP; op++) {
            expect_exact_primitive(tlu_kernel_at(k), op, TLU_F64);
            expect_exact_primitive(tlu_kernel_at(k), op, TLU_F32);
        }
}

// The function is 0 at one input, and op(-1) at all others. The square root of -1 is the
// processor's own NaN, whose sign differs between x86-64 and Arm.
static void expect_stops(const TluKernel *kernel, TluPrimitive op, uint8_t precision) {
    TluInstruction code[] = {{TLU_INPUT, precision, {0}, 0},    {TLU_PARAM, precision, {0}, 0},
                             {TLU_EQUAL, precision, {0, 1}, 0}, {.op = TLU_LITERAL, .value = 1},
                             {TLU_SUB, precision, {2, 3}, 0},   {(uint8_t)op, precision, {4}, 0}};
    TluProgram program = {code, G_N_ELEMENTS(code), 1, 1};
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(kernel, &program, false);
    double usual = tlu_primitive_apply(op, -1, 0, 0);
    for (size_t odd = 0; odd <= TLU_BLOCK && !shim_failed(); odd++) {
        double param = (double)odd;
        tlu_evaluator_bind(evaluator, &param);
        size_t run = tlu_evaluate_while(evaluator, &(TluFeed){.stride = 1}, TLU_BLOCK, usual);
        EXPECT_THAT(run == odd - odd % kernel->tile,
                    "%s: a run of %g in %s ends at %zu, not by %zu", kernel->name, usual,
                    tlu_precision_name(precision), run, odd);
    }
}

TEST(Kernels, StopAtAMismatchInAnyLane) {
    for (size_t k = 0; tlu_kernel_at(k); k++) {
        expect_stops(tlu_kernel_at(k), TLU_NEG, TLU_F64);
        expect_stops(tlu_kernel_at(k), TLU_NEG, TLU_F32);
        expect_stops(tlu_kernel_at(k), TLU_SQRT, TLU_F64);
        expect_stops(tlu_kernel_at(k), TLU_SQRT, TLU_F32);
    }
}
