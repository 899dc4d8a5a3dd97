#include "src/kernel/evaluator.h"

#include <math.h>

#include "src/kernel/bracket.h"

struct TluEvaluator {
    TluArena *arena;
    const TluKernel *kernel;
    const TluProgram *program;
    TluBracket bracket;
    TluMachine machine;
    const double *params;
    double *constants;
    double *inputs, *values; // for the exact evaluator
    bool has_nan_param;      // kernels save an instruction in each clamp by assuming none
};

TluEvaluator *tlu_evaluator_new(const TluKernel *kernel, const TluProgram *program,
                                bool narrow_inputs) {
    TluArena *arena = tlu_arena_new();
    TluBracket bracket = tlu_bracket(arena, program);
    TluTape tape = tlu_tape_compile(arena, &bracket.program, narrow_inputs);
    double *constants = tlu_new(arena, double, bracket.program.length);
    double *slots = g_aligned_alloc0(tape.slots + 1, kernel->tile * sizeof(double), 64);
    TluEvaluator *evaluator = tlu_new(arena, TluEvaluator, 1);
    *evaluator = (TluEvaluator){
        .arena = arena,
        .kernel = kernel,
        .program = program,
        .bracket = bracket,
        .machine = {tape.steps, constants, tlu_arena_adopt(arena, slots, g_aligned_free)},
        .constants = constants,
        .inputs = tlu_new(arena, double, program->inputs),
        .values = tlu_new(arena, double, program->length),
    };
    return evaluator;
}

void tlu_evaluator_free(TluEvaluator *evaluator) {
    if (evaluator)
        tlu_arena_free(evaluator->arena);
}

void tlu_evaluator_bind(TluEvaluator *evaluator, const double *params) {
    const TluProgram *program = evaluator->program, *compiled = &evaluator->bracket.program;
    evaluator->params = params;
    for (TluRef at = 0; at < program->length; at++)
        if (evaluator->bracket.is_hoisted[at])
            evaluator->values[at] =
                tlu_instruction_run(&program->code[at], NULL, params, evaluator->values);

    evaluator->has_nan_param = false;
    for (TluRef at = 0; at < compiled->length; at++) {
        const TluInstruction *it = &compiled->code[at];
        if (it->op == TLU_LITERAL || it->op == TLU_PARAM)
            evaluator->constants[at] = tlu_instruction_run(it, NULL, evaluator->values, NULL);
        if (it->op == TLU_MIN || it->op == TLU_MAX)
            evaluator->has_nan_param |= isnan(evaluator->constants[it->operands[1]]) != 0;
    }
}

static double evaluate_exactly(TluEvaluator *evaluator, const TluFeed *feeds, size_t i) {
    for (uint32_t k = 0; k < evaluator->program->inputs; k++)
        evaluator->inputs[k] =
            feeds[k].values ? feeds[k].values[i] : feeds[k].start + (double)i * feeds[k].step;
    return tlu_program_run(evaluator->program, evaluator->inputs, evaluator->params,
                           evaluator->values);
}

void tlu_evaluate(TluEvaluator *evaluator, const TluFeed *feeds, size_t count, double *out) {
    const TluKernel *kernel = evaluator->kernel;
    kernel->run(&evaluator->machine, feeds, (count + kernel->tile - 1) / kernel->tile, out, 0);
    if (evaluator->bracket.estimates || evaluator->has_nan_param)
        for (size_t i = 0; i < count; i++)
            if (isnan(out[i]) || evaluator->has_nan_param)
                out[i] = evaluate_exactly(evaluator, feeds, i);
}

uint64_t tlu_evaluate_while(TluEvaluator *evaluator, const TluFeed *feeds, uint64_t count,
                            double awaited) {
    const TluKernel *kernel = evaluator->kernel;
    if (evaluator->has_nan_param || (evaluator->bracket.estimates && isnan(awaited)))
        return 0;
    size_t tiles = (count + kernel->tile - 1) / kernel->tile;
    uint64_t done = kernel->run(&evaluator->machine, feeds, tiles, NULL, awaited) * kernel->tile;
    return MIN(done, count);
}
