// The state of a lowering to fixed point, shared by the files of that pass.
//
// Each function appends integer nodes for the current float node. After a failure they go on doing
// so harmlessly, and that node is then kept as it was. A scale is the exponent of a power of two.
#pragma once

#include "src/lower/fixed/facts.h"
#include "src/lower/fixed/groups.h"
#include "src/ops/footprint.h"
#include "src/ops/normalizer.h"
#include "src/tables/plan.h"

typedef struct TluFixer TluFixer;

// A target's way to lower. lower.c has the general one.
typedef struct {
    const TluOp *(*find_composite)(const TluNode *node);
    bool (*needs_table)(const TluNode *node);
    void (*start)(TluFixer *self); // sees the whole float graph first; it may be NULL
    void (*lower_node)(TluFixer *self);
} TluFixedRules;

struct TluFixer {
    TluGraph *graph;
    const TluSettings *settings;
    const TluFixedOptions *options; // those among the settings
    void *own;                      // whatever the rules' `start` has left here
    // These have an entry for each value of the float graph.
    const TluGroup *groups;
    const TluFact *facts;
    const TluNormalizer **subnets;
    TluValue **quantized; // a constant, at the scale of parameters
    TluHeld *inverses;
    // The current float node, its first output, and the reason why it cannot be lowered.
    const TluNode *node;
    TluValue *output;
    GError *error;
};

// Records a reason to keep the current node as it is, unless there is one already.
#define tlu_fixer_refuse(self, ...)                                                                \
    tlu_error_set((self)->error ? NULL : &(self)->error, TLU_UNSUPPORTED, __VA_ARGS__)

// integers.c: nodes, constants and scales.

// A new integer that holds `value` at `scale`.
TluHeld tlu_fixer_integer(TluFixer *self, const TluValue *value, int scale);

// Appends a node whose program is the code in `builder` that computes `result`.
TluNode *tlu_fixer_program(TluFixer *self, const TluOp *op, TluValue *const *inputs, uint32_t count,
                           const TluBuilder *builder, TluRef result, TluValue *output);

// Rounds a float tensor at `scale`.
TluHeld tlu_fixer_enter(TluFixer *self, TluValue *value, int scale);

// Appends a node of this name that computes `value` from the integer that holds it.
void tlu_fixer_leave(TluGraph *graph, const char *name, TluHeld x, TluValue *value);

// The integer that holds a value. A float constant is rounded at the scale of parameters.
TluHeld tlu_fixer_held(TluFixer *self, TluValue *value);

// The scale that tlu_fixer_held would give, and the largest among the current node's operands.
int tlu_fixer_scale(TluFixer *self, TluValue *value);
int tlu_fixer_largest_scale(TluFixer *self);

// The integer that holds a value at `scale`, which must not be below the value's own.
TluValue *tlu_fixer_raised(TluFixer *self, TluValue *value, int scale);

// Rounds the elements of a constant at the scale `grid`, and then raises them to `scale`.
TluValue *tlu_fixer_rounded(TluFixer *self, TluValue *constant, int grid, int scale);

// Rounds the elements of a constant, or their reciprocals, or one number, at `scale`.
TluHeld tlu_fixer_constant(TluFixer *self, TluValue *constant, int scale, bool inverts);
TluHeld tlu_fixer_number(TluFixer *self, double number, int scale);

// Clamps the integer between two limits, either of which may be infinite.
TluHeld tlu_fixer_clamp(TluFixer *self, TluHeld x, double lo, double hi);

// Makes `x / divisor` the node's output. It is clamped to its known bounds, and rebased if need be.
void tlu_fixer_finish(TluFixer *self, TluHeld x, int64_t divisor);

// Divides the integer by `divisor`, and brings it down to the target scale, with one rounding.
TluFixed tlu_fixer_rebased(TluFixer *self, TluHeld x, int64_t divisor);

// Makes those integers the node's output.
void tlu_fixer_give(TluFixer *self, TluFixed fixed);

// Makes `x` the node's output with no rebase, even if it is above the target scale.
void tlu_fixer_keep(TluFixer *self, TluHeld x);

// If the value's rebase can merge with the current node's, returns its integer before that rebase
// and multiplies `*divisor` to match. Otherwise this is tlu_fixer_held.
TluHeld tlu_fixer_unrebased(TluFixer *self, TluValue *value, int64_t *divisor);

// Appends a copy of the current node that takes these first inputs, and returns its first output.
TluHeld tlu_fixer_copy(TluFixer *self, TluValue *const *inputs, uint32_t count, int scale);

// Appends a copy of the current node, a layout op, that moves `x`. `give` is called for each of its
// outputs, which is then the current one.
void tlu_fixer_move(TluFixer *self, TluHeld x, void (*give)(TluFixer *self, TluHeld y));

// Appends the sum over the footprint of the current node, which is a mean.
TluHeld tlu_fixer_sum(TluFixer *self, TluHeld x);

// nonlinear.c: the functions that are computed in float64 and then rounded.

// Lowers the lookup that ends at the current node.
void tlu_fixer_nonlinear(TluFixer *self);

// Emits the integer that holds the real number `y` at `scale`.
TluRef tlu_emit_fixed(TluBuilder *builder, TluRef y, int scale);

// The reciprocal of a value that is not a constant.
TluHeld tlu_fixer_inverse(TluFixer *self, TluValue *value);

// subnets.c: the norms, and the Softmax of attention.

// For each value, the normalizer that ends there and is to be a subnet, or NULL. The caller frees
// the array.
const TluNormalizer **tlu_fixer_find_subnets(TluGraph *graph);

// Lowers the one that ends at the current node.
void tlu_fixer_subnet(TluFixer *self, const TluNormalizer *op);

// arithmetic.c: the elementwise nodes that need no table.

// Returns false if integer arithmetic cannot compute the current node.
bool tlu_fixer_arithmetic(TluFixer *self);
