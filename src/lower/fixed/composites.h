// Ops that fixed point takes only once they are spelt out in elementwise ops, products and sums.
#pragma once

#include "src/ops/splice.h"

// Exporters mask attention with the least float, or with minus infinity. No integer holds those,
// and one that is far below every score masks just as well.
#define TLU_MASK_FROM (-0x1p29)
#define TLU_MASK_AS (-0x1p20)

// Each is a graph's `find_composite`. The second spells ops out as ezkl does.
const TluOp *tlu_composite(const TluNode *node);
const TluOp *tlu_ezkl_composite(const TluNode *node);

// The rest is for their own files. Each list ends with a row that has no name.
extern const TluOp TLU_CONTRACTION_OPS[], TLU_NORM_OPS[], TLU_RECURRENT_OPS[];
const TluOp *tlu_composite_among(const TluOp *rows, const TluNode *node);

#define TLU_COMPOSITE(name, least, most, attributes, expand)                                       \
    { name, TLU_OP_DIALECT, least, most, attributes, .infer = (expand) }

// An op on `x` and a float32.
TluValue *tlu_splice_with(TluSplice *splice, const char *op_type, TluValue *x, double number);

// The axes of `x` from `first` on: all of them, or just that one.
TluAxes tlu_splice_axes(TluSplice *splice, const TluValue *x, int64_t first, bool takes_rest);

// A reduction that keeps its axes.
TluValue *tlu_splice_reduced(TluSplice *splice, const char *op_type, TluValue *x, TluAxes axes);

TluValue *tlu_splice_softmax(TluSplice *splice, TluValue *x, TluAxes axes);

// Of a Softmax or LogSoftmax that is being spelt out.
TluAxes tlu_softmax_axes(TluSplice *splice);

TluValue *tlu_splice_permuted(TluSplice *splice, TluValue *x, const int64_t *perm, int rank);

// As in ONNX's Reshape, 0 keeps a dimension and -1 takes what is left.
TluValue *tlu_splice_shaped(TluSplice *splice, TluValue *x, TluShape shape);

// Where each element of a matrix lies on or below a diagonal, or on or above it.
TluValue *tlu_splice_triangle(TluSplice *splice, const TluValue *x, int64_t diagonal,
                              bool is_upper);

// Refuses the op if any of its outputs but the first is used.
void tlu_splice_expect_one_output(TluSplice *splice);

// Whether the node gives a recurrent op its first state.
bool tlu_node_is_first_state(const TluNode *node);
