// Composite ops, such as Softmax, which fixed point handles by expanding them into elementwise ops,
// products and sums. docs/specification.md lists them as the ops that are spelt out.
#pragma once

#include "src/ops/splice.h"

// Exporters mask attention with the lowest float, or with minus infinity. No integer holds those,
// so a constant at or below TLU_MASK_FROM is raised to TLU_MASK_AS, which masks just as well.
#define TLU_MASK_FROM (-0x1p29)
#define TLU_MASK_AS (-0x1p20)

// The row that expands the node, or NULL if it is not a composite.
const TluOp *tlu_composite(const TluNode *node);

// The same for the nodes that cannot be inferred until they have been expanded.
const TluOp *tlu_composite_first(const TluGraph *graph, const TluNode *node);

// The rest is for the files that expand composites. Each list ends with a row that has no name.
extern const TluOp TLU_ATTENTION_OPS[], TLU_CONTRACTION_OPS[], TLU_DECODER_OPS[],
    TLU_GATHERING_OPS[], TLU_INDEXING_OPS[], TLU_NORM_OPS[], TLU_RANKING_OPS[], TLU_RECURRENT_OPS[],
    TLU_LINEAR_RESIZE, TLU_SCAN;

// Applies an op that has the attribute `axis`.
TluValue *tlu_splice_along(TluSplice *splice, const char *op_type, TluValue *const *inputs,
                           uint32_t count, int axis);

// A Softmax along the given axes, or along those that the node's attributes give.
TluValue *tlu_splice_softmax(TluSplice *splice, TluValue *x, TluAxes axes);
TluValue *tlu_expand_softmax(TluSplice *splice, const TluNode *node);

TluValue *tlu_splice_permuted(TluSplice *splice, TluValue *x, const int64_t *perm, int rank);

// Reshapes `x`. As in ONNX's Reshape, 0 keeps a dimension and -1 takes what is left.
TluValue *tlu_splice_shaped(TluSplice *splice, TluValue *x, TluShape shape);

// A boolean matrix like the last two axes of `x`, true on a diagonal and on one side of it.
TluValue *tlu_splice_triangle(TluSplice *splice, const TluValue *x, int64_t diagonal,
                              bool is_upper);

// Whether the node gives a recurrent op its first state.
bool tlu_node_is_first_state(const TluNode *node);
