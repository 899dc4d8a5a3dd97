#include "src/lower/constant.h"

#include <math.h>

#include "src/graph/walk.h"
#include "src/ops/fold.h"

static bool is_transparent(const TluValue *value) {
    const TluNode *node = value->producer;
    if (tlu_node_is(node, TLU_OP_LAYOUT))
        return !value->layout->fills;
    return tlu_node_is(node, TLU_OP_ELEMENTWISE) &&
           (node->op->role == TLU_ROLE_DEQUANTIZE || node->op->role == TLU_ROLE_CAST ||
            node->op->role == TLU_ROLE_IDENTITY);
}

bool tlu_quantized_constant(const TluRanges *ranges, TluValue *value, TluQuantized *constant,
                            GError **error) {
    TluArena *arena = ranges->arena;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    *constant = (TluQuantized){0};
    for (; !tlu_type_is_integer(value->type); value = value->producer->inputs[0]) {
        if (!is_transparent(value))
            return true;
        g_ptr_array_add(path, value);
    }
    const TluTensor *integers = tlu_fold(ranges->graph, value, error);
    if (!integers)
        return false;
    const TluSource *source = tlu_source_of_type(arena, value);
    for (guint i = path->len; source && i-- > 0;) {
        const TluValue *next = path->pdata[i];
        source = next->layout ? tlu_source_move(arena, next->layout, source)
                              : tlu_source_view(arena, next->producer, source);
        if (next->layout)
            integers = tlu_layout_apply(arena, next->layout, integers);
    }
    if (source)
        *constant = (TluQuantized){integers, source->zero, source->scale, source->precision};
    return tlu_arena_check(arena, error);
}

// Reads the tensor in place, since an embedding as doubles would be eight times its size.
const TluField *tlu_tensor_extreme(TluArena *arena, const TluTensor *tensor, TluAxes axes,
                                   double direction) {
    TluShape shape = tensor->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes & TLU_AXIS(axis) ? 1 : shape.dims[axis];
    TluField *result = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    if (tensor->count == 0 || result->count != tlu_shape_count(&shape))
        return tlu_field_scalar(arena, 0);
    double *out = result->data;
    for (int64_t i = 0; i < result->count; i++)
        out[i] = -direction * INFINITY;
    TluWalk walk = {.shape = tensor->shape};
    tlu_walk_add(&walk, &shape);
    int64_t next = 0;
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++) {
            double value = tlu_tensor_get(tensor, next++), *best = &out[tlu_walk_at(&walk, 0, i)];
            *best = direction * value > direction * *best ? value : *best;
        }
    return tlu_tensor_compact(arena, result);
}

bool tlu_source_of(const TluRanges *ranges, TluValue *value, TluAxes axes, const TluSource **source,
                   GError **error) {
    TluQuantized constant = {0};
    *source = ranges->sources[value->id];
    if (value->is_constant && !tlu_quantized_constant(ranges, value, &constant, error))
        return false;
    if (!constant.integers)
        return true;
    TluSource *made = tlu_source_integer(
        ranges->arena, NULL, tlu_tensor_extreme(ranges->arena, constant.integers, axes, -1),
        tlu_tensor_extreme(ranges->arena, constant.integers, axes, 1));
    made->zero = constant.zero;
    made->scale = constant.scale;
    made->precision = constant.precision;
    *source = made;
    return true;
}
