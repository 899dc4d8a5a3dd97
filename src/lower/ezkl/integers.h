// The calls from which the lowering of each op is made.
#pragma once

#include "src/lower/ezkl/state.h"

// Labels the integer as the result of `op`, and returns it.
TluHeld tlu_ezkl_label(const TluEzkl *self, TluHeld x, const char *op);

// The integer that holds a value, as it is, or else rebased if it lies above the target scale.
TluHeld tlu_ezkl_held(TluEzkl *self, TluValue *value);
TluHeld tlu_ezkl_rebased(TluEzkl *self, TluValue *value);

// The integer of an operand that is to be broadcast to `rank` axes.
TluHeld tlu_ezkl_operand(TluEzkl *self, TluValue *value, int rank);

// Gives the integers of the values at the largest scale among them, which it returns.
int tlu_ezkl_align(TluEzkl *self, TluValue *const *values, uint32_t count, TluHeld *integers);

// A constant integer.
TluHeld tlu_ezkl_number(const TluEzkl *self, double integer, int scale);

// Appends a node whose program is the code in `builder` that computes `result` from the operands.
TluHeld tlu_ezkl_program(const TluEzkl *self, const TluOp *kind, const TluBuilder *builder,
                         TluRef result, const TluHeld *operands, uint32_t count, int scale);

// Appends an ONNX op whose formula holds for integers, of at most three operands.
TluHeld tlu_ezkl_apply(const TluEzkl *self, const char *op, const TluHeld *operands, uint32_t count,
                       int scale);
#define TLU_EZKL_APPLY(self, op, scale, ...)                                                       \
    tlu_ezkl_apply(self, op, (TluHeld[]){__VA_ARGS__},                                             \
                   sizeof((TluHeld[]){__VA_ARGS__}) / sizeof(TluHeld), scale)

// Multiplies by a constant as ezkl does, for which 1 and the powers of 1/2 are special.
TluHeld tlu_ezkl_scale_by(TluEzkl *self, TluHeld x, TluValue *factor);

// Clamps `x` from below ("Max") or from above ("Min"), unless it turns out never to pass `slack`,
// which may lie beyond the limit. `repair` says what this changes.
TluHeld tlu_ezkl_guard(const TluEzkl *self, TluHeld x, const char *op, double limit, double slack,
                       const char *repair);

// Divides by `divisor`, and comes down to the target scale.
TluFixed tlu_ezkl_rebase(TluEzkl *self, TluHeld x, int64_t divisor);

// Makes `x` the node's output, with no rebase or with one.
void tlu_ezkl_keep(TluEzkl *self, TluHeld x);
void tlu_ezkl_finish(TluEzkl *self, TluHeld x, int64_t divisor);
