// Makes a tensor element by element, from operands that broadcast to it, a block at a time:
//
//     while (tlu_blocks_next(it))
//         for (int64_t i = 0; i < it->count; i++)
//             it->out[i] = it->in[0][i] + it->in[1][i];
#pragma once

#include "src/graph/tensor.h"
#include "src/graph/walk.h"
#include "src/kernel/evaluator.h"

// Follows one operand through the elements of a larger shape.
typedef struct {
    TluWalk walk;
    int64_t used; // of the walk's current row
} TluStream;

void tlu_stream_start(TluStream *stream, const TluShape *shape, const TluShape *operand,
                      int64_t first);

// Moves on by at most `most` elements, and returns by how many. In the operand, they start at `*at`
// and are `walk.step[0]` apart.
int64_t tlu_stream_take(TluStream *stream, int64_t most, int64_t *at);

typedef struct {
    const TluTensor *const *operands; // one that is NULL reads as zeros
    uint32_t operand_count;
    TluTensor *result;
    int64_t first, count, end; // the current block, and where the last one ends
    double (*in)[TLU_BLOCK], *out;
    TluStream *streams;
    bool has_misfit; // a result is undefined, or too large for its integer type
} TluBlocks;

// For the elements of `result` from `first` to before `end`. If it has no data, nothing is stored.
TluBlocks *tlu_blocks_new(TluArena *arena, const TluTensor *const *operands, uint32_t count,
                          TluTensor *result, int64_t first, int64_t end);

// Stores the current block, and reads the next. Returns false after the last, or at a misfit.
bool tlu_blocks_next(TluBlocks *blocks);

// Makes all the blocks with a program that has an input for each operand. False at a misfit.
bool tlu_blocks_compute(TluBlocks *blocks, const TluKernel *kernel, const TluProgram *program);
