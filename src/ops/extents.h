// The shapes of the ops with no table whose results take axes from several operands: Einsum,
// Attention, GridSample and the recurrent ops. One description gives a shape and follows a batch.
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
    TluAxes batches[TLU_MAX_DESCRIBED_INPUTS]; // other axes of each input, which follow the batch
} TluExtents;

// For the output of this number. False if the op is another, or its operands do not tell.
bool tlu_extents_of(const TluNode *node, uint32_t output, TluExtents *extents);
