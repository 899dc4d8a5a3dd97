// Visits a shape in row-major order, a row at a time, tracking where several strided operands are.
// Broadcasts, transposes and reductions are all walks with suitable strides:
//
//     for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
//         for (int64_t i = 0; i < walk.length; i++)
//             use(a[tlu_walk_at(&walk, 0, i)], b[tlu_walk_at(&walk, 1, i)]);
#pragma once

#include "src/graph/shape.h"

enum { TLU_WALK_OPERANDS = 6 };

typedef struct {
    TluShape shape;
    int operands;
    int64_t strides[TLU_WALK_OPERANDS][TLU_MAX_RANK];
    int64_t position[TLU_MAX_RANK];
    int64_t offset[TLU_WALK_OPERANDS]; // of the row's first element
    int64_t step[TLU_WALK_OPERANDS];   // between the row's elements
    int64_t length;                    // of the row; 0 when the walk is over
} TluWalk;

// Adds a row-major operand that should broadcast to `walk->shape`, and returns its strides. They
// never lead outside the operand, even if it does not broadcast.
int64_t *tlu_walk_add(TluWalk *walk, const TluShape *operand);

void tlu_walk_start(TluWalk *walk);
void tlu_walk_next(TluWalk *walk);

static inline int64_t tlu_walk_at(const TluWalk *walk, int operand, int64_t i) {
    return walk->offset[operand] + i * walk->step[operand];
}
