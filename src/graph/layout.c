#include "src/graph/layout.h"

#include <string.h>

#include "src/graph/packed.h"

TluLayout *tlu_layout_new(TluArena *arena, const TluShape *from, int capacity) {
    TluLayout *layout = tlu_new(arena, TluLayout, 1);
    layout->from = *from;
    layout->moves = tlu_new(arena, TluMove, (size_t)capacity);
    return layout;
}

static const TluShape *shape_before(const TluLayout *layout, int move) {
    return move ? &layout->moves[move - 1].shape : &layout->from;
}

const TluShape *tlu_layout_shape(const TluLayout *layout) {
    return shape_before(layout, layout->count);
}

static TluMove *append(TluLayout *layout, TluMoveKind kind) {
    TluMove *move = &layout->moves[layout->count];
    *move = (TluMove){.kind = kind, .shape = *tlu_layout_shape(layout)};
    layout->count++;
    return move;
}

void tlu_layout_reshape(TluLayout *layout, const TluShape *shape) {
    bool known = tlu_shape_count(tlu_layout_shape(layout)) >= 0 && tlu_shape_count(shape) >= 0;
    append(layout, known ? TLU_MOVE_RESHAPE : TLU_MOVE_SHUFFLE)->shape = *shape;
}

void tlu_layout_shuffle(TluLayout *layout, const TluShape *shape) {
    append(layout, TLU_MOVE_SHUFFLE)->shape = *shape;
}

void tlu_layout_transpose(TluLayout *layout, const int *perm) {
    TluShape before = *tlu_layout_shape(layout);
    TluMove *move = append(layout, TLU_MOVE_TRANSPOSE);
    for (int axis = 0; axis < before.rank; axis++) {
        move->perm[axis] = perm[axis];
        move->shape.dims[axis] = before.dims[perm[axis]];
    }
}

TluMove *tlu_layout_take(TluLayout *layout, int axis, int64_t extent, int64_t start, int64_t step,
                         TluBorder border) {
    bool known = tlu_layout_shape(layout)->dims[axis] >= 0 && extent >= 0;
    TluMove *move = append(layout, known ? TLU_MOVE_TAKE : TLU_MOVE_ANY);
    move->shape.dims[axis] = extent;
    move->axis = axis;
    move->start = start;
    move->step = step;
    move->border = border;
    return move;
}

TluMove *tlu_layout_any(TluLayout *layout, int axis, int64_t extent) {
    TluMove *move = tlu_layout_take(layout, axis, extent, 0, 0, TLU_BORDER_EDGE);
    move->kind = TLU_MOVE_ANY;
    return move;
}

int64_t tlu_move_origin(const TluMove *move, int64_t i, int64_t extent) {
    int64_t at =
        move->positions ? tlu_tensor_get_int(move->positions, i) : move->start + i * move->step;
    if (at >= 0 && at < extent)
        return at;
    if (move->border == TLU_BORDER_FILL || extent == 0)
        return -1;
    if (move->border == TLU_BORDER_EDGE || extent == 1)
        return CLAMP(at, 0, extent - 1);
    int64_t period = move->border == TLU_BORDER_WRAP ? extent : 2 * extent - 2;
    at = (at % period + period) % period;
    return at < extent ? at : period - at;
}

static const TluTensor *take(TluArena *arena, const TluTensor *tensor, const TluMove *move,
                             double fill) {
    TluShape shape = tensor->shape;
    int64_t extent = shape.dims[move->axis], taken = move->shape.dims[move->axis];
    shape.dims[move->axis] = taken;
    TluTensor *result = tlu_tensor_new(arena, tensor->type, &shape);
    if (result->count != tlu_shape_count(&shape))
        return result;
    int64_t inner = tlu_shape_span(&shape, move->axis + 1, shape.rank);
    for (int64_t line = 0; line * inner < result->count; line++) {
        int64_t from = tlu_move_origin(move, line % taken, extent);
        if (from >= 0)
            tlu_tensor_copy(result, line * inner, tensor, (line / taken * extent + from) * inner,
                            inner);
        for (int64_t i = 0; from < 0 && i < inner; i++)
            tlu_tensor_write(result, line * inner + i, 1, &fill);
    }
    return result;
}

static const TluTensor *transposed(TluArena *arena, const TluTensor *tensor, const int *perm) {
    const TluTensor *in_place = perm[0] ? tlu_packed_flipped(arena, tensor) : NULL;
    return in_place ? in_place : tlu_tensor_transpose(arena, tensor, perm);
}

const TluTensor *tlu_layout_apply(TluArena *arena, const TluLayout *layout,
                                  const TluTensor *tensor) {
    for (int i = 0; i < layout->count && tlu_arena_check(arena, NULL); i++) {
        const TluMove *move = &layout->moves[i];
        switch (move->kind) {
        case TLU_MOVE_RESHAPE: tensor = tlu_tensor_view(arena, tensor, &move->shape); break;
        case TLU_MOVE_TRANSPOSE: tensor = transposed(arena, tensor, move->perm); break;
        case TLU_MOVE_TAKE: tensor = take(arena, tensor, move, layout->fill); break;
        default: return NULL;
        }
    }
    return tensor;
}

// A reshape acts apart on each run of axes whose sizes multiply to the same on both sides, so only
// the runs along which the field varies need spelling out.
static const TluField *reshape_field(TluArena *arena, const TluField *field, const TluShape *from,
                                     const TluShape *to) {
    if (tlu_shape_count(from) == 0)
        return tlu_field_scalar(arena, tlu_field_values(field)[0]);
    TluShape spelt = field->shape, result = tlu_shape_filled(to->rank, 1);
    for (int i = 0, j = 0; i < from->rank && j < to->rank;) {
        int i_end = i + 1, j_end = j + 1;
        int64_t have = from->dims[i], want = to->dims[j];
        while (have != want)
            if (have < want)
                have *= from->dims[i_end++];
            else
                want *= to->dims[j_end++];
        if (tlu_shape_span(&field->shape, i, i_end) > 1) {
            memcpy(&spelt.dims[i], &from->dims[i], (size_t)(i_end - i) * sizeof(int64_t));
            memcpy(&result.dims[j], &to->dims[j], (size_t)(j_end - j) * sizeof(int64_t));
        }
        i = i_end;
        j = j_end;
    }
    return tlu_tensor_view(arena, tlu_tensor_expand(arena, field, &spelt), &result);
}

static const TluField *push_move(TluArena *arena, const TluMove *move, const TluShape *from,
                                 const TluField *field, TluCombine merge) {
    if (move->kind == TLU_MOVE_SHUFFLE)
        return merge ? tlu_field_scalar(arena, tlu_field_fold(merge, field)) : NULL;
    field = tlu_field_align(arena, field, from->rank);
    if (move->kind == TLU_MOVE_RESHAPE)
        return reshape_field(arena, field, from, &move->shape);
    if (move->kind == TLU_MOVE_TRANSPOSE)
        return tlu_tensor_transpose(arena, field, move->perm);
    if (field->shape.dims[move->axis] == 1)
        return field;
    if (move->kind == TLU_MOVE_ANY)
        return merge ? tlu_field_reduce(arena, merge, field, TLU_AXIS(move->axis)) : NULL;
    TluMove within = *move;
    if (move->border == TLU_BORDER_FILL)
        within.border = TLU_BORDER_EDGE;
    return tlu_field_from_tensor(arena, take(arena, field, &within, 0));
}

static const TluField *pull_move(TluArena *arena, const TluMove *move, const TluShape *from,
                                 const TluField *field) {
    if (move->kind == TLU_MOVE_SHUFFLE || !tlu_shape_fits(&field->shape, &move->shape))
        return NULL;
    field = tlu_field_align(arena, field, move->shape.rank);
    if (move->kind == TLU_MOVE_RESHAPE)
        return reshape_field(arena, field, &move->shape, from);
    if (move->kind != TLU_MOVE_TRANSPOSE)
        return field->shape.dims[move->axis] == 1 ? field : NULL;
    int inverse[TLU_MAX_RANK] = {0};
    for (int axis = 0; axis < from->rank; axis++)
        inverse[move->perm[axis]] = axis;
    return tlu_tensor_transpose(arena, field, inverse);
}

// A uniform field fits every shape, best as a scalar.
static const TluField *tidy(TluArena *arena, const TluField *field) {
    if (!field)
        return NULL;
    field = tlu_tensor_compact(arena, field);
    return field->count == 1 ? tlu_field_align(arena, field, 0) : field;
}

const TluField *tlu_layout_push(TluArena *arena, const TluLayout *layout, const TluField *field,
                                TluCombine merge) {
    field = tidy(arena, field);
    for (int i = 0; i < layout->count && field && field->count > 1; i++)
        field =
            tidy(arena, push_move(arena, &layout->moves[i], shape_before(layout, i), field, merge));
    return field;
}

const TluField *tlu_layout_pull(TluArena *arena, const TluLayout *layout, const TluField *field) {
    field = tidy(arena, field);
    for (int i = layout->count; i-- > 0 && field && field->count > 1;)
        field = tidy(arena, pull_move(arena, &layout->moves[i], shape_before(layout, i), field));
    return field;
}

static const TluField *join_known(TluArena *arena, const TluPart *parts, size_t count, int axis) {
    TluShape shape = tlu_shape_filled(parts->shape->rank, 1);
    for (size_t k = 0; k < count; k++) {
        TluShape part = tlu_shape_align(&parts[k].field->shape, shape.rank);
        part.dims[axis] = 1;
        tlu_shape_broadcast(&shape, &part);
    }
    g_autofree const TluField **fields = g_new(const TluField *, count);
    for (size_t k = 0; k < count; k++) {
        shape.dims[axis] = parts[k].shape->dims[axis];
        fields[k] = tlu_tensor_expand(arena, parts[k].field, &shape);
    }
    return tidy(arena, tlu_field_from_tensor(arena, tlu_tensor_concat(arena, fields, count, axis)));
}

const TluField *tlu_layout_join(TluArena *arena, const TluPart *parts, size_t count, int axis,
                                TluCombine merge) {
    bool is_known = true, is_same = true;
    for (size_t k = 0; k < count; k++) {
        is_known &= tlu_shape_count(parts[k].shape) >= 0;
        is_same &= parts[k].field->count == 1 && tlu_field_equal(parts[k].field, parts->field);
    }
    if (is_same || is_known || !merge)
        return is_same ? parts->field : is_known ? join_known(arena, parts, count, axis) : NULL;
    double merged = tlu_field_fold(merge, parts->field);
    for (size_t k = 1; k < count; k++)
        merged = merge(merged, tlu_field_fold(merge, parts[k].field));
    return tlu_field_scalar(arena, merged);
}

const TluField *tlu_layout_part(TluArena *arena, const TluField *field, int rank, int axis,
                                int64_t start, int64_t extent) {
    if (!(tlu_field_axes(field, rank) & TLU_AXIS(axis)))
        return field;
    TluMove move = {.kind = TLU_MOVE_TAKE, .axis = axis, .start = start, .step = 1};
    move.shape.dims[axis] = extent;
    const TluTensor *part = take(arena, tlu_field_align(arena, field, rank), &move, 0);
    return tidy(arena, tlu_field_from_tensor(arena, part));
}
