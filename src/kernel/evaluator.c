#include "src/kernel/evaluator.h"

#include <math.h>

#include "src/base/clones.h"
#include "src/kernel/bracket.h"

// Where a sum cancels, as 1 + erf(x) does far below 0, the fast stage fails on block after block.
// It is then bypassed for this many blocks, and for this many points of a run between two blocks.
enum { BYPASSED_BLOCKS = 8, BYPASSED_POINTS = 16 * TLU_BLOCK };

// A bracket of the program, ready to run.
typedef struct {
    TluBracket bracket;
    TluTape tape;
    TluMachine machine;
} Stage;

// Inputs that the fast stage leaves undecided go to the careful stage, and only then to MPFR.
struct TluEvaluator {
    TluArena *arena;
    const TluKernel *kernel;
    const TluProgram *program;
    Stage fast, careful; // the careful stage exists only if there are estimates
    bool was_undecided;  // whether the fast stage failed on its latest inputs
    int bypass;          // how many more blocks will bypass the fast stage
    const double *params;
    double *inputs, *values; // for the exact evaluator
    bool has_nan_param;      // a clamp has a NaN limit, which the kernels do not handle
};

static Stage compile_stage(const TluEvaluator *evaluator, bool is_fast, bool narrow_inputs) {
    TluArena *arena = evaluator->arena;
    TluBracket bracket = tlu_bracket(arena, evaluator->program, is_fast);
    TluTape tape = tlu_tape_compile(arena, &bracket.program, narrow_inputs);
    TluConstant *constants = tlu_new(arena, TluConstant, bracket.program.length);
    double *slots = g_aligned_alloc0(tape.slots + 1, evaluator->kernel->tile * sizeof(double), 64);
    TluMachine machine = {tape.uops, constants, tlu_new(arena, TluExpansion, tape.length),
                          .slots = tlu_arena_adopt(arena, slots, g_aligned_free)};
    return (Stage){bracket, tape, machine};
}

TluEvaluator *tlu_evaluator_new(const TluKernel *kernel, const TluProgram *program,
                                bool narrow_inputs) {
    TluArena *arena = tlu_arena_new();
    TluEvaluator *evaluator = tlu_new(arena, TluEvaluator, 1);
    *evaluator = (TluEvaluator){
        .arena = arena,
        .kernel = kernel,
        .program = program,
        .inputs = tlu_new(arena, double, program->inputs),
        .values = tlu_new(arena, double, program->length),
    };
    evaluator->fast = compile_stage(evaluator, true, narrow_inputs);
    if (evaluator->fast.bracket.estimates)
        evaluator->careful = compile_stage(evaluator, false, narrow_inputs);
    return evaluator;
}

void tlu_evaluator_free(TluEvaluator *evaluator) {
    if (evaluator)
        tlu_arena_free(evaluator->arena);
}

static void bind_rescale(Stage *stage) {
    double constants[TLU_RESCALE_CONSTANTS];
    for (int k = 0; k < TLU_RESCALE_CONSTANTS; k++) {
        const TluUop *uop = stage->tape.rescale[k];
        constants[k] = uop ? stage->machine.constants[uop->a].wide : -INFINITY;
    }
    stage->machine.rescale = tlu_rescale_estimate(constants);
}

// Returns whether some clamp has NaN for a limit.
static bool bind_stage(Stage *stage, const double *hoisted) {
    bool has_nan_limit = false;
    for (TluRef at = 0; at < stage->bracket.program.length; at++) {
        const TluInstruction *it = &stage->bracket.program.code[at];
        if (it->op == TLU_LITERAL || it->op == TLU_PARAM) {
            double value = tlu_instruction_run(it, NULL, hoisted, NULL);
            stage->machine.constants[at] = (TluConstant){value, (float)value};
        }
        if (it->op == TLU_MIN || it->op == TLU_MAX)
            has_nan_limit |= isnan(stage->machine.constants[it->operands[1]].wide) != 0;
    }
    if (stage->tape.rescale[TLU_RESCALE_FACTOR])
        bind_rescale(stage);
    return has_nan_limit;
}

void tlu_evaluator_bind(TluEvaluator *evaluator, const double *params) {
    const TluProgram *program = evaluator->program;
    evaluator->params = params;
    evaluator->bypass = 0;
    for (TluRef at = 0; at < program->length; at++)
        if (evaluator->fast.bracket.is_hoisted[at])
            evaluator->values[at] =
                tlu_instruction_run(&program->code[at], NULL, params, evaluator->values);
    evaluator->has_nan_param = bind_stage(&evaluator->fast, evaluator->values);
    evaluator->has_nan_param |= bind_stage(&evaluator->careful, evaluator->values);
}

static double evaluate_exactly(TluEvaluator *evaluator, const TluFeed *feeds, size_t i) {
    for (uint32_t k = 0; k < evaluator->program->inputs; k++)
        evaluator->inputs[k] =
            feeds[k].values ? feeds[k].values[i] : feeds[k].start + (double)i * feeds[k].stride;
    return tlu_program_run(evaluator->program, evaluator->inputs, evaluator->params,
                           evaluator->values);
}

TLU_VECTORISED static bool has_nan(const double *values, size_t count) {
    int64_t found = 0;
    for (size_t i = 0; i < count; i++)
        found |= isnan(values[i]) ? -1 : 0;
    return found;
}

static void run_stage(const TluKernel *kernel, const Stage *stage, const TluFeed *feeds,
                      size_t count, double *out) {
    kernel = count <= kernel->tile / 4 ? kernel->small : kernel;
    kernel->run(&stage->machine, feeds, (count + kernel->tile - 1) / kernel->tile, out, 0);
}

// Returns whether the fast stage left some input undecided, or was not tried.
static bool run_fast_stage(TluEvaluator *evaluator, const TluFeed *feeds, size_t count,
                           double *out) {
    if (evaluator->bypass) {
        evaluator->bypass--;
        return true;
    }
    run_stage(evaluator->kernel, &evaluator->fast, feeds, count, out);
    bool is_undecided = evaluator->fast.bracket.estimates && has_nan(out, count);
    evaluator->bypass = is_undecided && evaluator->was_undecided ? BYPASSED_BLOCKS : 0;
    evaluator->was_undecided = is_undecided;
    return is_undecided;
}

void tlu_evaluate(TluEvaluator *evaluator, const TluFeed *feeds, size_t count, double *out) {
    bool is_undecided = run_fast_stage(evaluator, feeds, count, out);
    if (is_undecided) {
        run_stage(evaluator->kernel, &evaluator->careful, feeds, count, out);
        is_undecided = has_nan(out, count);
    }
    if (is_undecided || evaluator->has_nan_param)
        for (size_t i = 0; i < count; i++)
            if (isnan(out[i]) || evaluator->has_nan_param)
                out[i] = evaluate_exactly(evaluator, feeds, i);
}

void tlu_evaluate_along(TluEvaluator *evaluator, int64_t fixed, TluFeed moving, size_t count,
                        double *out) {
    TluFeed feeds[2] = {{.start = (double)fixed}};
    feeds[evaluator->program->inputs - 1] = moving;
    tlu_evaluate(evaluator, feeds, count, out);
}

uint64_t tlu_evaluate_while(TluEvaluator *evaluator, const TluFeed *feeds, uint64_t count,
                            double awaited) {
    const TluKernel *kernel = evaluator->kernel;
    if (evaluator->has_nan_param || (evaluator->fast.bracket.estimates && isnan(awaited)))
        return 0;
    const Stage *stage = evaluator->bypass ? &evaluator->careful : &evaluator->fast;
    count = evaluator->bypass ? MIN(count, BYPASSED_POINTS) : count;
    size_t tiles = (count + kernel->tile - 1) / kernel->tile;
    uint64_t done = kernel->run(&stage->machine, feeds, tiles, NULL, awaited);
    evaluator->was_undecided &= done == 0 || evaluator->bypass;
    return MIN(done * kernel->tile, count);
}
