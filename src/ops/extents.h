// Describes the ops with no table whose results take axes from several operands: Einsum, Attention,
// GridSample and the recurrent ops. One description serves to infer a shape and to follow a batch.
#pragma once

#include "src/ops/op.h"

// An axis of an input that is an axis of the result.
typedef struct {
    uint32_t input;
    int from, to;
} TluCopiedAxis;

enum { TLU_MAX_DESCRIBED_INPUTS = 8 };

typedef struct {
    TluShape shape;
    TluCopiedAxis copies[TLU_MAX_DESCRIBED_INPUTS * TLU_MAX_RANK];
    int count;
    TluAxes batches[TLU_MAX_DESCRIBED_INPUTS]; // other axes of each input that hold the batch
} TluExtents;

// Describes one output. Returns false for any other op, or if too little is known of the operands.
bool tlu_extents_of(const TluNode *node, uint32_t output, TluExtents *extents);

// An operand or the result of an Einsum. Each axis has a label, which is a letter of the equation,
// or a digit if the axis is part of an ellipsis. The digits count down to '0'.
typedef struct {
    TluValue *value;
    char labels[TLU_MAX_RANK + 1];
} TluEinsumTerm;

// Fills a zeroed term for each input and then one for the result, and appends the labels of all
// inputs to `all`. Returns false if the equation does not fit the ranks of the inputs.
bool tlu_einsum_parse(const TluNode *node, TluEinsumTerm *terms, GString *all);
