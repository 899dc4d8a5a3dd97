#include "src/graph/walk.h"

int64_t *tlu_walk_add(TluWalk *walk, const TluShape *operand) {
    TluShape aligned = tlu_shape_align(operand, walk->shape.rank);
    int64_t *strides = walk->strides[walk->operands++];
    int64_t stride = 1;
    for (int axis = aligned.rank; axis-- > 0; stride *= aligned.dims[axis])
        strides[axis] =
            aligned.dims[axis] == 1 || aligned.dims[axis] < walk->shape.dims[axis] ? 0 : stride;
    return strides;
}

static bool continues(const TluWalk *walk, int outer, int inner) {
    for (int k = 0; k < walk->operands; k++)
        if (walk->strides[k][outer] != walk->strides[k][inner] * walk->shape.dims[inner])
            return false;
    return true;
}

// Merges neighbouring axes that are contiguous in every operand, to make rows as long as possible.
static void merge_axes(TluWalk *walk) {
    int rank = 0;
    for (int axis = 0; axis < walk->shape.rank; axis++) {
        int64_t extent = walk->shape.dims[axis];
        if (extent == 1)
            continue;
        if (rank > 0 && continues(walk, rank - 1, axis))
            extent *= walk->shape.dims[--rank];
        for (int k = 0; k < walk->operands; k++)
            walk->strides[k][rank] = walk->strides[k][axis];
        walk->shape.dims[rank++] = extent;
    }
    walk->shape.rank = rank;
}

void tlu_walk_start(TluWalk *walk) {
    if (tlu_shape_count(&walk->shape) <= 0) {
        walk->length = 0;
        return;
    }
    merge_axes(walk);
    int last = walk->shape.rank - 1;
    walk->length = last < 0 ? 1 : walk->shape.dims[last];
    for (int k = 0; k < walk->operands; k++)
        walk->step[k] = last < 0 ? 0 : walk->strides[k][last];
}

void tlu_walk_next(TluWalk *walk) {
    for (int axis = walk->shape.rank - 2; axis >= 0; axis--) {
        bool carries = ++walk->position[axis] == walk->shape.dims[axis];
        int64_t moved = carries ? 1 - walk->shape.dims[axis] : 1;
        for (int k = 0; k < walk->operands; k++)
            walk->offset[k] += moved * walk->strides[k][axis];
        if (!carries)
            return;
        walk->position[axis] = 0;
    }
    walk->length = 0;
}
