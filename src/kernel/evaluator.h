// Evaluates a program on many inputs with a vector kernel, and returns the exact results: whatever
// the kernel leaves undecided goes to MPFR. An evaluator belongs to one thread.
#pragma once

#include "src/kernel/kernel.h"

// The most inputs in one call of tlu_evaluate; a multiple of every kernel's tile.
enum { TLU_BLOCK = 384 };

typedef struct TluEvaluator TluEvaluator;

// `program` must outlive the evaluator. `narrow_inputs` promises that float32 holds every input.
TluEvaluator *tlu_evaluator_new(const TluKernel *kernel, const TluProgram *program,
                                bool narrow_inputs);
void tlu_evaluator_free(TluEvaluator *evaluator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluEvaluator, tlu_evaluator_free)

// Sets the parameters, which must stay in place until they are set again.
void tlu_evaluator_bind(TluEvaluator *evaluator, const double *params);

// `out`, and any array in `feeds`, must have room for TLU_BLOCK values whatever `count` is.
// A zero that depends on an elementary function may have either sign.
void tlu_evaluate(TluEvaluator *evaluator, const TluFeed *feeds, size_t count, double *out);

// The same for the program's last input, with any other `fixed`.
void tlu_evaluate_along(TluEvaluator *evaluator, int64_t fixed, TluFeed moving, size_t count,
                        double *out);

// Evaluates without storing for as long as the result is `awaited`, and returns for how many inputs
// it was, perhaps fewer, and at most `count`. The feeds must not be arrays.
uint64_t tlu_evaluate_while(TluEvaluator *evaluator, const TluFeed *feeds, uint64_t count,
                            double awaited);
