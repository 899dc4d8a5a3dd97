#include "src/graph/shape.h"

#include <glib.h>
#include <inttypes.h>

TluShape tlu_shape_filled(int rank, int64_t extent) {
    TluShape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = extent;
    return shape;
}

TluShape tlu_shape_along(int rank, int64_t extent) {
    TluShape shape = tlu_shape_filled(MAX(rank, 0), 1);
    shape.dims[0] = extent;
    return shape;
}

int64_t tlu_shape_span(const TluShape *shape, int from, int to) {
    int64_t count = 1;
    for (int axis = from; axis < to; axis++)
        if (shape->dims[axis] < 0 || __builtin_mul_overflow(count, shape->dims[axis], &count))
            return TLU_UNKNOWN;
    return count;
}

int64_t tlu_shape_count(const TluShape *shape) {
    return shape->rank < 0 ? TLU_UNKNOWN : tlu_shape_span(shape, 0, shape->rank);
}

bool tlu_shape_equal(const TluShape *a, const TluShape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

TluShape tlu_shape_align(const TluShape *shape, int rank) {
    TluShape aligned = tlu_shape_filled(rank, 1);
    for (int back = 1; back <= MIN(rank, shape->rank); back++)
        aligned.dims[rank - back] = shape->dims[shape->rank - back];
    return aligned;
}

TluShape tlu_shape_reduced(const TluShape *shape, TluAxes axes, bool keeps_axes) {
    TluShape reduced = shape->rank < 0 ? TLU_UNKNOWN_SHAPE : TLU_SCALAR_SHAPE;
    for (int axis = 0; axis < shape->rank; axis++)
        if (keeps_axes || !(axes & TLU_AXIS(axis)))
            reduced.dims[reduced.rank++] = axes & TLU_AXIS(axis) ? 1 : shape->dims[axis];
    return reduced;
}

bool tlu_shape_broadcast(TluShape *shape, const TluShape *other) {
    if (shape->rank < 0 || other->rank < 0) {
        *shape = TLU_UNKNOWN_SHAPE;
        return true;
    }
    int rank = MAX(shape->rank, other->rank);
    TluShape a = tlu_shape_align(shape, rank), b = tlu_shape_align(other, rank);
    for (int axis = 0; axis < rank; axis++) {
        if (a.dims[axis] == 1 || (a.dims[axis] < 0 && b.dims[axis] != 1))
            a.dims[axis] = b.dims[axis];
        else if (b.dims[axis] != 1 && b.dims[axis] >= 0 && b.dims[axis] != a.dims[axis])
            return false;
    }
    *shape = a;
    return true;
}

bool tlu_shape_fits(const TluShape *part, const TluShape *whole) {
    for (int back = 1; back <= part->rank; back++) {
        int64_t extent = part->dims[part->rank - back];
        if (extent != 1 && (back > whole->rank || extent != whole->dims[whole->rank - back]))
            return false;
    }
    return true;
}

TluShapeText tlu_shape_text(const TluShape *shape) {
    TluShapeText out = {"["};
    for (int axis = 0; axis < shape->rank; axis++) {
        char extent[22] = "?";
        if (shape->dims[axis] >= 0)
            g_snprintf(extent, sizeof extent, "%" PRId64, shape->dims[axis]);
        g_strlcat(out.text, axis ? "," : "", sizeof out.text);
        g_strlcat(out.text, extent, sizeof out.text);
    }
    g_strlcat(out.text, shape->rank < 0 ? "...]" : "]", sizeof out.text);
    return out;
}
