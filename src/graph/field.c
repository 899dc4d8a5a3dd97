#include "src/graph/field.h"

#include "src/graph/walk.h"

double tlu_plus(double a, double b) {
    return a + b;
}

double tlu_minus(double a, double b) {
    return a - b;
}

double tlu_times(double a, double b) {
    return a * b;
}

double tlu_over(double a, double b) {
    return a / b;
}

const TluField *tlu_field_scalar(TluArena *arena, double value) {
    TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &TLU_SCALAR_SHAPE);
    *tlu_field_values(field) = value;
    return field;
}

const TluField *tlu_field_from_tensor(TluArena *arena, const TluTensor *tensor) {
    if (tensor->count == 0)
        return tlu_field_scalar(arena, 0); // an empty tensor has no element to be wrong about
    tensor = tlu_tensor_compact(arena, tensor);
    TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &tensor->shape);
    tlu_tensor_read(tensor, 0, 1, field->count, field->data);
    return field;
}

TluFieldStore tlu_field_store_new(TluArena *arena) {
    return (TluFieldStore){arena, tlu_numbering_new(arena), tlu_arena_pointers(arena)};
}

const TluField *tlu_field_keep(TluFieldStore store, const TluTensor *tensor) {
    enum { FEW_ELEMENTS = 4 };
    if (tensor->count > FEW_ELEMENTS || tensor->count == 0)
        return tlu_field_from_tensor(store.arena, tensor);
    double key[1 + TLU_MAX_RANK + FEW_ELEMENTS] = {tensor->shape.rank}, *end = key + 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        *end++ = (double)tensor->shape.dims[axis];
    tlu_tensor_read(tensor, 0, 1, tensor->count, end);
    size_t size = (size_t)(end + tensor->count - key) * sizeof *key;
    uint32_t number = tlu_number_of(store.numbers, key, size, store.fields->len);
    if (number == store.fields->len)
        g_ptr_array_add(store.fields, (void *)tlu_field_from_tensor(store.arena, tensor));
    return store.fields->pdata[number];
}

const TluField *tlu_field_align(TluArena *arena, const TluField *field, int rank) {
    TluShape shape = tlu_shape_align(&field->shape, rank);
    return tlu_tensor_view(arena, field, &shape);
}

const TluField *tlu_field_combine(TluArena *arena, TluCombine combine, const TluField *a,
                                  const TluField *b) {
    TluShape shape = a->shape;
    tlu_shape_broadcast(&shape, &b->shape);
    TluField *result = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    TluWalk walk = {.shape = result->shape};
    tlu_walk_add(&walk, &a->shape);
    tlu_walk_add(&walk, &b->shape);
    double *out = result->data;
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *out++ = combine(tlu_field_values(a)[tlu_walk_at(&walk, 0, i)],
                             tlu_field_values(b)[tlu_walk_at(&walk, 1, i)]);
    return tlu_tensor_compact(arena, result);
}

static const TluField *reduce_axis(TluArena *arena, TluCombine combine, const TluField *field,
                                   int axis) {
    TluShape shape = field->shape;
    int64_t extent = shape.dims[axis], inner = tlu_shape_span(&shape, axis + 1, shape.rank);
    shape.dims[axis] = 1;
    TluField *result = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    for (int64_t i = 0; i < result->count; i++) {
        const double *line = tlu_field_values(field) + i / inner * inner * extent + i % inner;
        double value = line[0];
        for (int64_t k = 1; k < extent; k++)
            value = combine(value, line[k * inner]);
        tlu_field_values(result)[i] = value;
    }
    return result;
}

const TluField *tlu_field_reduce(TluArena *arena, TluCombine combine, const TluField *field,
                                 TluAxes axes) {
    for (int axis = 0; axis < field->shape.rank; axis++)
        if (axes & TLU_AXIS(axis) && field->shape.dims[axis] > 1)
            field = reduce_axis(arena, combine, field, axis);
    return tlu_tensor_compact(arena, field);
}

double tlu_field_fold(TluCombine combine, const TluField *field) {
    double value = tlu_field_values(field)[0];
    for (int64_t i = 1; i < field->count; i++)
        value = combine(value, tlu_field_values(field)[i]);
    return value;
}

TluAxes tlu_field_axes(const TluField *field, int rank) {
    TluShape shape = tlu_shape_align(&field->shape, rank);
    TluAxes axes = 0;
    for (int axis = 0; axis < rank; axis++)
        if (shape.dims[axis] != 1)
            axes |= TLU_AXIS(axis);
    return axes;
}

bool tlu_field_is(const TluField *field, double value) {
    return tlu_field_equal(field, &(TluField){TLU_FLOAT64, TLU_SCALAR_SHAPE, 1, .data = &value});
}

bool tlu_field_equal(const TluField *a, const TluField *b) {
    TluWalk walk = {.shape = a->shape};
    if (!tlu_shape_broadcast(&walk.shape, &b->shape))
        return false;
    tlu_walk_add(&walk, &a->shape);
    tlu_walk_add(&walk, &b->shape);
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            if (tlu_field_values(a)[tlu_walk_at(&walk, 0, i)] !=
                tlu_field_values(b)[tlu_walk_at(&walk, 1, i)])
                return false;
    return true;
}
