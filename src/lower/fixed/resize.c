// Expands a linear Resize, axis by axis, into a weighted sum of the two nearest elements.
#include <math.h>

#include "src/lower/fixed/composites.h"
#include "src/ops/resize.h"

static TluValue *weighted(TluSplice *splice, TluValue *x, int axis, const TluTensor *places,
                          const TluTensor *weights) {
    TluValue *inputs[] = {x, tlu_splice_tensor(splice, places)};
    x = tlu_splice_along(splice, "Gather", inputs, 2, axis);
    return tlu_splice_op(splice, "Mul", x, tlu_splice_tensor(splice, weights));
}

static TluValue *resize_axis(TluSplice *splice, TluValue *x, const TluResize *resize, int axis) {
    int64_t from = resize->from.dims[axis], to = resize->to.dims[axis];
    TluShape along = tlu_shape_along(resize->to.rank - axis, to);
    TluTensor *places[2], *weights[2];
    for (int k = 0; k < 2; k++) {
        places[k] = tlu_tensor_new(splice->graph->arena, TLU_INT64, &(TluShape){1, {to}});
        weights[k] = tlu_tensor_new(splice->graph->arena, TLU_FLOAT32, &along);
        for (int64_t i = 0; i < MIN(places[k]->count, weights[k]->count); i++) {
            double at = fmin(fmax(tlu_resize_point(resize, axis, i), 0), (double)from - 1);
            ((int64_t *)places[k]->data)[i] = (int64_t)(k ? ceil(at) : floor(at));
            ((float *)weights[k]->data)[i] = (float)(k ? at - floor(at) : 1 - (at - floor(at)));
        }
    }
    TluValue *before = weighted(splice, x, axis, places[0], weights[0]);
    return tlu_splice_op(splice, "Add", before, weighted(splice, x, axis, places[1], weights[1]));
}

static TluValue *expand_resize(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    TluResize resize;
    if (!tlu_resize_of(splice->graph, splice->origin, &resize, &splice->error))
        return NULL;
    if (tlu_shape_count(&resize.from) < 1 || tlu_shape_count(&resize.to) < 1 ||
        !tlu_type_is_float(x->type) || tlu_node_int(node, "antialias", 0))
        return tlu_splice_refuse(
            splice, "a linear Resize needs floats of a known shape, and no antialiasing");
    for (int axis = 0; axis < resize.to.rank; axis++)
        if (node->axes & TLU_AXIS(axis))
            x = resize_axis(splice, x, &resize, axis);
    return tlu_splice_op(splice, "Identity", x);
}

const TluOp TLU_LINEAR_RESIZE =
    TLU_DIALECT("Resize", 1, 4, TLU_RESIZING " scales:F", expand_resize);
