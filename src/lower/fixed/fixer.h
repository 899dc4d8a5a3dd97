// The state of a lowering to fixed point, shared by its files.
//
// Each function appends integer nodes for the float node in hand. After a failure they go on doing
// so harmlessly, and that node is then kept as it was.
#pragma once

#include "src/lower/fixed/facts.h"
#include "src/lower/fixed/groups.h"
#include "src/tables/plan.h"

typedef struct {
    TluGraph *graph;
    const TluSettings *settings;
    bool is_ezkl;
    int target; // the scale that results are rebased down to
    // For each value of the float graph:
    const TluNode **makers;
    const TluGroup *groups;
    const TluFact *facts;
    TluValue **quantized; // a constant, at the scale of parameters
    TluHeld *inverses;
    const TluNode *node;
    GError *error;
} TluFixer;

// Records a reason to keep the node in hand, unless there is one already.
#define tlu_fixer_refuse(self, ...)                                                                \
    tlu_error_set((self)->error ? NULL : &(self)->error, TLU_UNSUPPORTED, __VA_ARGS__)

// integers.c: nodes, constants and scales.

// A new integer that holds `value` at `scale`.
TluHeld tlu_fixer_integer(TluFixer *self, const TluValue *value, int scale);

// Appends a node of one of the ops that run a program, which gives `result` in `builder`.
TluNode *tlu_fixer_program(TluFixer *self, const TluOp *op, TluValue *const *inputs, uint32_t count,
                           const TluBuilder *builder, TluRef result, TluValue *output);

// A variable as it is held, or a constant at the scale of parameters.
TluHeld tlu_fixer_held(TluFixer *self, TluValue *value);

// The scale that the above would give.
int tlu_fixer_scale(TluFixer *self, TluValue *value);

// The same at `scale`, which is not below its own.
TluValue *tlu_fixer_raised(TluFixer *self, TluValue *value, int scale);

// A constant of the elements, or of their reciprocals, rounded at `scale`.
TluHeld tlu_fixer_constant(TluFixer *self, TluValue *constant, int scale, bool inverts);
TluHeld tlu_fixer_number(TluFixer *self, double number, int scale);

// `x` between two limits in its own steps, either of which may be infinite.
TluHeld tlu_fixer_clamp(TluFixer *self, TluHeld x, double lo, double hi);

// Records that `x` over `divisor` is the float `value`. Applies what is known of that, and rebases.
void tlu_fixer_finish(TluFixer *self, TluValue *value, TluHeld x, int64_t divisor);

// The same, with no rebase even above the target scale.
void tlu_fixer_keep(TluFixer *self, TluValue *value, TluHeld x);

// curves.c: what is computed in float64.

// Lowers a value that lies in a lookup, or under ezkl one whose node has no table but is no sum.
void tlu_fixer_nonlinear(TluFixer *self, TluValue *value);

// 1 over a variable.
TluHeld tlu_fixer_inverse(TluFixer *self, TluValue *value);

// arithmetic.c: elementwise nodes that need no table.

void tlu_fixer_arithmetic(TluFixer *self);

// Finishes the node's output as `x` times a number.
void tlu_fixer_scale_by(TluFixer *self, TluHeld x, double factor);

// An operand before its rebase, if that can merge with the node's own; multiplies `*divisor` to
// match.
TluHeld tlu_fixer_unrebased(TluFixer *self, TluValue *value, int64_t *divisor);
