// The ops that only move elements.
#include "src/net/layout.h"

#include <inttypes.h>

#include "src/net/op.h"

static const TluShape *input_shape(const TluNetNode *node) {
    return &node->operands[0]->shape;
}

static void add_take(TluLayout *layout, const TluNetNode *node) {
    const TluTake *take = node->take;
    const TluNetNode *positions = tlu_net_operand(node, 2);
    TluMove *move = tlu_layout_take(layout, (int)take->axis, node->shape.dims[take->axis],
                                    take->start, take->step, (TluBorder)take->border);
    move->positions = positions ? positions->tensor : NULL;
    move->kind = node->variant == TLU_TAKE_RESIZE ? TLU_MOVE_ANY : move->kind;
}

const TluLayout *tlu_net_layout(TluArena *arena, const TluNetNode *node) {
    TluLayout *layout = tlu_layout_new(arena, input_shape(node), 2);
    int perm[TLU_MAX_RANK] = {0};
    for (uint32_t axis = 0; node->op == TLU_NET_TRANSPOSE && axis < node->attribute_count; axis++)
        perm[axis] = (int)node->attributes[axis];
    if (node->op == TLU_NET_GATHER)
        tlu_layout_any(layout, (int)node->attributes[0],
                       tlu_shape_count(&node->operands[1]->shape));
    if (node->op == TLU_NET_TRANSPOSE)
        tlu_layout_transpose(layout, perm);
    else if (node->op == TLU_NET_TAKE)
        add_take(layout, node);
    else
        tlu_layout_reshape(layout, &node->shape);
    return layout;
}

static bool bound_move(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    const TluLayout *layout = tlu_net_layout(at->arena, at->node);
    const TluMove *first = layout->moves;
    TluBounds x =
        tlu_operand_bounds(at, 0, first->kind == TLU_MOVE_ANY ? TLU_AXIS(first->axis) : 0);
    *bounds = (TluBounds){tlu_layout_push(at->arena, layout, x.lo, fmin),
                          tlu_layout_push(at->arena, layout, x.hi, fmax)};
    if (at->node->op == TLU_NET_TAKE && tlu_net_operand(at->node, 1))
        *bounds = tlu_bounds_combine(at->arena, fmin, fmax, *bounds, tlu_operand_bounds(at, 1, 0));
    return true;
}

static bool evaluate_move(TluEvaluating *at, GError **error) {
    const TluLayout *layout = tlu_net_layout(at->arena, at->node);
    return tlu_evaluate_as(at, tlu_layout_apply(at->arena, layout, at->operands[0]), error);
}

static bool reshape_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    int64_t count = tlu_shape_count(input_shape(node));
    return tlu_attributes_check(count >= 0 && count == tlu_shape_count(shape), error);
}

const TluNetOpRow TLU_RESHAPE_ROW = {"reshape",     NULL,       "S",          NULL,
                                     reshape_shape, bound_move, evaluate_move};

static bool is_axis(int64_t axis, const TluShape *shape) {
    return axis >= 0 && axis < shape->rank;
}

static bool transpose_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluShape *from = input_shape(node);
    TluAxes taken = 0;
    for (uint32_t axis = 0; axis < MIN(node->attribute_count, TLU_MAX_RANK); axis++)
        if (is_axis(node->attributes[axis], from)) {
            taken |= TLU_AXIS(node->attributes[axis]);
            shape->dims[axis] = from->dims[node->attributes[axis]];
        }
    shape->rank = from->rank;
    return tlu_attributes_check(
        from->rank == (int)node->attribute_count && taken == TLU_AXIS(from->rank) - 1, error);
}

const TluNetOpRow TLU_TRANSPOSE_ROW = {"transpose",     NULL,       "S",          "|perm",
                                       transpose_shape, bound_move, evaluate_move};

static bool take_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluTake *take = node->take;
    const TluNetNode *fill = tlu_net_operand(node, 1), *positions = tlu_net_operand(node, 2);
    if (!tlu_attributes_check(is_axis(take->axis, shape) && is_axis(take->axis, input_shape(node)),
                              error))
        return false;
    int64_t from = input_shape(node)->dims[take->axis], to = shape->dims[take->axis], last;
    *shape = *input_shape(node);
    shape->dims[take->axis] = to;
    bool overflows = take->start < INT64_MIN / 2 ||
                     __builtin_add_overflow(take->start, to, &last) ||
                     __builtin_mul_overflow(take->step, to, &last) ||
                     __builtin_add_overflow(take->start, last, &last);
    return tlu_attributes_check(!overflows && from >= (to > 0 && !fill) && to >= 0 &&
                                    (uint64_t)take->border <= TLU_BORDER_WRAP &&
                                    (fill ? take->border == TLU_BORDER_FILL &&
                                                tlu_shape_may_fit(&fill->shape, shape) &&
                                                fill->type == node->type
                                          : take->border != TLU_BORDER_FILL) &&
                                    (!positions || positions->tensor->count == to),
                                error);
}

// Copies slices of `x` along the axis to the result, a run of neighbours at a time. The result has
// `count` of them. Slice i is slice origins[i] of `x`, or is left alone if that is negative.
static void pick(const TluEvaluating *at, int axis, const int64_t *origins, int64_t count) {
    const TluTensor *x = at->operands[0];
    int64_t inner = tlu_shape_span(&x->shape, axis + 1, x->shape.rank);
    for (int64_t outer = 0; outer * count * inner < at->result->count; outer++)
        for (int64_t i = 0, end = 1; i < count; i = end++) {
            while (end < count && origins[i] >= 0 && origins[end] == origins[end - 1] + 1)
                end++;
            if (origins[i] >= 0)
                tlu_tensor_copy(at->result, (outer * count + i) * inner, x,
                                (outer * x->shape.dims[axis] + origins[i]) * inner,
                                (end - i) * inner);
        }
}

static bool evaluate_take(TluEvaluating *at, GError **error) {
    const TluMove *move = tlu_net_layout(at->arena, at->node)->moves;
    int64_t count = move->shape.dims[move->axis];
    int64_t *origins = tlu_arena_try_alloc(at->arena, (size_t)count, sizeof *origins);
    if (!origins ||
        (move->border == TLU_BORDER_FILL && !tlu_evaluate_as(at, at->operands[1], error)))
        return !origins && tlu_arena_check(at->arena, error);
    for (int64_t i = 0; i < count; i++)
        origins[i] = tlu_move_origin(move, i, input_shape(at->node)->dims[move->axis]);
    pick(at, move->axis, origins, count);
    return true;
}

const TluNetOpRow TLU_TAKE_ROW = {
    "take", "slice resize", "Scc", "axis start step border", take_shape, bound_move, evaluate_take};

static bool gather_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluShape *from = input_shape(node), *indices = &node->operands[1]->shape;
    int64_t axis = node->attributes[0];
    int rank = from->rank - 1 + indices->rank;
    if (!tlu_attributes_check(is_axis(axis, from) && indices->rank >= 0 && rank <= TLU_MAX_RANK,
                              error))
        return false;
    shape->rank = rank;
    for (int k = 0; k < rank; k++)
        shape->dims[k] = k < axis                   ? from->dims[k]
                         : k < axis + indices->rank ? indices->dims[k - axis]
                                                    : from->dims[k - indices->rank + 1];
    return true;
}

static bool evaluate_gather(TluEvaluating *at, GError **error) {
    const TluTensor *indices = at->operands[1];
    int axis = (int)at->node->attributes[0];
    int64_t extent = input_shape(at->node)->dims[axis];
    int64_t *origins = tlu_arena_try_alloc(at->arena, (size_t)indices->count, sizeof *origins);
    for (int64_t i = 0; origins && i < indices->count; i++) {
        int64_t index = tlu_tensor_get_int(indices, i);
        if (index < -extent || index >= extent)
            return tlu_bad_input(
                error, "'%s' holds the index %" PRId64 ", but the axis has %" PRId64 " elements",
                at->node->operands[1]->name, index, extent);
        origins[i] = index < 0 ? index + extent : index;
    }
    if (origins)
        pick(at, axis, origins, indices->count);
    return tlu_arena_check(at->arena, error);
}

const TluNetOpRow TLU_GATHER_ROW = {"gather",     NULL,       "SM",           "axis",
                                    gather_shape, bound_move, evaluate_gather};

static bool concat_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    int64_t axis = node->attributes[0], total = 0;
    bool fits = is_axis(axis, shape);
    for (uint32_t k = 0; fits && k < node->operand_count; k++) {
        TluShape part = node->operands[k]->shape, whole = *shape;
        fits = part.rank == whole.rank && part.dims[axis] >= 0 &&
               !__builtin_add_overflow(total, part.dims[axis], &total);
        whole.dims[axis] = part.dims[axis];
        fits &= tlu_shape_may_fit(&part, &whole) && tlu_shape_may_fit(&whole, &part);
    }
    if (fits)
        shape->dims[axis] = total;
    return tlu_attributes_check(fits, error);
}

static bool bound_concat(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    uint32_t count = at->node->operand_count;
    g_autofree TluPart *lo = g_new0(TluPart, count), *hi = g_new0(TluPart, count);
    for (uint32_t k = 0; k < count; k++) {
        TluBounds part = tlu_operand_bounds(at, k, 0);
        lo[k] = (TluPart){part.lo, &at->node->operands[k]->shape};
        hi[k] = (TluPart){part.hi, lo[k].shape};
    }
    int axis = (int)at->node->attributes[0];
    *bounds = (TluBounds){tlu_layout_join(at->arena, lo, count, axis, fmin),
                          tlu_layout_join(at->arena, hi, count, axis, fmax)};
    return true;
}

static bool evaluate_concat(TluEvaluating *at, G_GNUC_UNUSED GError **error) {
    tlu_tensor_join(at->result, at->operands, at->node->operand_count,
                    (int)at->node->attributes[0]);
    return true;
}

const TluNetOpRow TLU_CONCAT_ROW = {"concat",     NULL,         "S*",           "axis",
                                    concat_shape, bound_concat, evaluate_concat};
