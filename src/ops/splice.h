// Replaces a node of some dialect with nodes of the few kinds that the analysis knows. Each new
// node is inferred as it is added. After a failure the rest do nothing, and tlu_splice_end reports
// it.
#pragma once

#include "src/ops/op.h"

typedef struct {
    TluGraph *graph;
    TluNode *origin;
    GError *error;
    unsigned made; // values whose names were taken
} TluSplice;

typedef struct {
    const char *op_type; // a standard op, unless
    const TluOp *op;     // this is one of tluforge's own
    TluValue *const *inputs;
    uint32_t input_count;
    const TluAttribute *attributes;
    uint32_t attribute_count;
} TluStencil;

// For the members of a TluStencil.
#define TLU_INPUTS(...)                                                                            \
    .inputs = (TluValue *[]){__VA_ARGS__},                                                         \
    .input_count = sizeof((TluValue *[]){__VA_ARGS__}) / sizeof(TluValue *)
#define TLU_ATTRIBUTE(attribute) .attributes = (TluAttribute[]){attribute}, .attribute_count = 1

// Records a failure, unless there is one already.
#define tlu_splice_fail(splice, ...)                                                               \
    tlu_error_set((splice)->error ? NULL : &(splice)->error, __VA_ARGS__)

// Appends a node, and returns its output.
TluValue *tlu_splice(TluSplice *splice, TluStencil stencil);
#define tlu_splice_op(splice, type, ...)                                                           \
    tlu_splice(splice, (TluStencil){type, TLU_INPUTS(__VA_ARGS__)})

TluValue *tlu_splice_tensor(TluSplice *splice, const TluTensor *tensor);
TluValue *tlu_splice_number(TluSplice *splice, TluType type, double number);
TluAttribute tlu_splice_int(TluSplice *splice, const char *name, int64_t number);

// The integers from `first` on, as a list.
TluValue *tlu_splice_count(TluSplice *splice, int64_t first, int64_t count);
TluValue *tlu_splice_list(TluSplice *splice, const int64_t *numbers, int count);

// A constant's elements under another shape.
TluValue *tlu_splice_reshaped(TluSplice *splice, TluValue *constant, const TluShape *shape);

// The input of this number, which must be a constant. It is folded.
TluValue *tlu_splice_constant(TluSplice *splice, uint32_t input);

// `x`, clamped to constants and rounded, as an integer of the narrowest type. `holder` is the
// tensor of the model that shows this integer to its user.
TluValue *tlu_splice_integer(TluSplice *splice, TluValue *x, TluValue *lo, TluValue *hi,
                             TluRoundingMode mode, const TluValue *holder);

// (integer - zero) * scale, in `type`. The constants broadcast, and `zero` may be NULL.
TluValue *tlu_splice_scaled(TluSplice *splice, TluValue *integer, TluValue *scale, TluValue *zero,
                            TluType type);

// Makes `value`, a new node's output that no other reads, the origin's output of this number.
void tlu_splice_give(TluSplice *splice, uint32_t number, TluValue *value);

// Makes `last`, the output of the last node added, the origin's own. NULL keeps the origin.
bool tlu_splice_end(TluSplice *splice, TluValue *last, GError **error);
