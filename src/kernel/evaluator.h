// Evaluates a program exactly on many inputs. A vector kernel decides nearly all of them, and MPFR
// decides the rest. An evaluator belongs to one thread.
#pragma once

#include "src/kernel/kernel.h"

// The most inputs that one call of tlu_evaluate takes. It is a multiple of every kernel's tile.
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

// Like tlu_evaluate, but feeds the last input. If there are two, the first is held at `fixed`.
void tlu_evaluate_along(TluEvaluator *evaluator, int64_t fixed, TluFeed moving, size_t count,
                        double *out);

// Returns how many of the first `count` inputs in a row give `awaited`, without storing results. It
// may return too few, but never too many. The feeds must not be arrays.
uint64_t tlu_evaluate_while(TluEvaluator *evaluator, const TluFeed *feeds, uint64_t count,
                            double awaited);
