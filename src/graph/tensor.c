#include "src/graph/tensor.h"

#include <math.h>
#include <string.h>

#include "src/base/clones.h"
#include "src/graph/walk.h"

TluTensor *tlu_tensor_new(TluArena *arena, TluType type, const TluShape *shape) {
    TluTensor *tensor = tlu_new(arena, TluTensor, 1);
    int64_t count = tlu_shape_count(shape);
    size_t size = tlu_type_size(type);
    *tensor =
        (TluTensor){type, *shape, count, .data = tlu_arena_try_alloc(arena, (size_t)count, size)};
    if (!tensor->data)
        *tensor = (TluTensor){type, TLU_SCALAR_SHAPE, 1, .data = tlu_arena_alloc(arena, 1, size)};
    return tensor;
}

const TluTensor *tlu_tensor_view(TluArena *arena, const TluTensor *tensor, const TluShape *shape) {
    if (tlu_shape_equal(shape, &tensor->shape) || tlu_shape_count(shape) != tensor->count)
        return tensor; // the counts differ only if an allocation failed and left a scalar
    TluTensor *view = tlu_arena_copy(arena, tensor, 1, sizeof *tensor);
    view->shape = *shape;
    return view;
}

static double from_float16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, -24)
                                       : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

// The NaN that arithmetic makes is negative on x86-64 and positive on Arm. So that files do not
// show which processor wrote them, each float type stores only one NaN.
static double to_float64(double value) {
    return isnan(value) ? NAN : value;
}

static float to_float32(double value) {
    return isnan(value) ? NAN : (float)value;
}

static uint16_t to_float16(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(isnan(value) ? 0x7e00 : sign | 0x7c00);
    int exponent = value == 0 ? -14 : MAX(ilogb(value), -14);
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)ldexp(fabs(value), 10 - exponent)));
}

typedef union {
    float value;
    uint32_t bits;
} Float32;

static double from_bfloat16(uint16_t bits) {
    return (Float32){.bits = (uint32_t)bits << 16}.value;
}

static uint16_t to_bfloat16(double value) {
    return (uint16_t)((Float32){.value = to_float32(value)}.bits >> 16);
}

// The largest 64-bit integers round up to a power of two as doubles, so these conversions saturate.
static int64_t to_int64(double value) {
    return value < 0x1p63 ? (int64_t)MAX(value, -0x1p63) : INT64_MAX;
}

static uint64_t to_uint64(double value) {
    return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
}

// Each type with its storage, and the conversions from and to double.
#define FOR_EACH_STORAGE(DO)                                                                       \
    DO(case TLU_FLOAT32, float, (double), to_float32)                                              \
    DO(case TLU_FLOAT64, double, (double), to_float64)                                             \
    DO(case TLU_FLOAT16, uint16_t, from_float16, to_float16)                                       \
    DO(case TLU_BFLOAT16, uint16_t, from_bfloat16, to_bfloat16)                                    \
    DO(case TLU_INT2 : case TLU_INT4 : case TLU_INT8, int8_t, (double), (int8_t))                  \
    DO(case TLU_INT16, int16_t, (double), (int16_t))                                               \
    DO(case TLU_UINT16, uint16_t, (double), (uint16_t))                                            \
    DO(case TLU_INT32, int32_t, (double), (int32_t))                                               \
    DO(case TLU_UINT32, uint32_t, (double), (uint32_t))                                            \
    DO(case TLU_INT64, int64_t, (double), to_int64)                                                \
    DO(case TLU_UINT64, uint64_t, (double), to_uint64)                                             \
    DO(default, uint8_t, (double), (uint8_t))

#define READ(label, Stored, decode, encode)                                                        \
    label:                                                                                         \
    for (int64_t i = 0; i < count; i++) {                                                          \
        Stored stored;                                                                             \
        memcpy(&stored, data + (size_t)(first + i * stride) * sizeof stored, sizeof stored);       \
        out[i] = decode(stored);                                                                   \
    }                                                                                              \
    break;

#define WRITE(label, Stored, decode, encode)                                                       \
    label:                                                                                         \
    for (int64_t i = 0; i < count; i++)                                                            \
        ((Stored *)data)[first + i] = encode(values[i]);                                           \
    break;

static inline __attribute__((always_inline)) void read_strided(const TluTensor *tensor,
                                                               int64_t first, int64_t stride,
                                                               int64_t count,
                                                               double *restrict out) {
    const char *data = tensor->data;
    switch (tensor->type) { FOR_EACH_STORAGE(READ) }
}

// The two common strides are passed as constants, so that their loops are vectorised.
TLU_VECTORISED static void read_any(const TluTensor *tensor, int64_t first, int64_t stride,
                                    int64_t count, double *out) {
    if (stride == 0)
        read_strided(tensor, first, 0, count, out);
    else if (stride == 1)
        read_strided(tensor, first, 1, count, out);
    else
        read_strided(tensor, first, stride, count, out);
}

void tlu_tensor_read(const TluTensor *tensor, int64_t first, int64_t stride, int64_t count,
                     double *out) {
    const TluDecoder *decoder = tensor->data;
    if (tensor->is_packed)
        decoder->read(decoder, first, stride, count, out);
    else
        read_any(tensor, first, stride, count, out);
}

TLU_VECTORISED static void write_any(TluType type, void *restrict data, int64_t first,
                                     int64_t count, const double *values) {
    switch (type) { FOR_EACH_STORAGE(WRITE) }
}

void tlu_tensor_write(TluTensor *tensor, int64_t first, int64_t count, const double *values) {
    write_any(tensor->type, tensor->data, first, count, values);
}

void tlu_tensor_copy(TluTensor *to, int64_t first, const TluTensor *from, int64_t source,
                     int64_t count) {
    enum { PART = 256 };
    double values[PART];
    int64_t size = (int64_t)tlu_type_size(to->type);
    bool is_alike = to->type == from->type && !from->is_packed;
    if (is_alike)
        memcpy((char *)to->data + first * size, (const char *)from->data + source * size,
               (size_t)(count * size));
    for (int64_t done = 0; !is_alike && done < count; done += PART) {
        tlu_tensor_read(from, source + done, 1, MIN(PART, count - done), values);
        tlu_tensor_write(to, first + done, MIN(PART, count - done), values);
    }
}

const TluTensor *tlu_tensor_unpack(TluArena *arena, const TluTensor *tensor) {
    if (!tensor->is_packed)
        return tensor;
    TluTensor *plain = tlu_tensor_new(arena, tensor->type, &tensor->shape);
    tlu_tensor_copy(plain, 0, tensor, 0, plain->count);
    return plain;
}

double tlu_tensor_get(const TluTensor *tensor, int64_t index) {
    double value;
    tlu_tensor_read(tensor, index, 0, 1, &value);
    return value;
}

int64_t tlu_tensor_get_int(const TluTensor *tensor, int64_t index) {
    int64_t value;
    if (tensor->type != TLU_INT64 || tensor->is_packed)
        return (int64_t)fmax(fmin(tlu_tensor_get(tensor, index), 0x1p62), -0x1p62);
    memcpy(&value, (const char *)tensor->data + (size_t)index * sizeof value, sizeof value);
    return value;
}

// Copies the elements of `tensor` that the only operand of `walk` visits.
static const TluTensor *gather(TluArena *arena, const TluTensor *tensor, TluWalk *walk) {
    int64_t count = tensor->count;
    tensor = tlu_tensor_unpack(arena, tensor);
    TluTensor *result = tlu_tensor_new(arena, tensor->type, &walk->shape);
    if (result->count != tlu_shape_count(&walk->shape) || tensor->count != count)
        return result;
    size_t size = tlu_type_size(tensor->type);
    const char *from = tensor->data;
    char *to = result->data;
    for (tlu_walk_start(walk); walk->length; tlu_walk_next(walk))
        for (int64_t i = 0; i < walk->length; i++, to += size)
            memcpy(to, from + (size_t)tlu_walk_at(walk, 0, i) * size, size);
    return result;
}

const TluTensor *tlu_tensor_expand(TluArena *arena, const TluTensor *tensor,
                                   const TluShape *shape) {
    if (tensor->count == tlu_shape_count(shape))
        return tlu_tensor_view(arena, tensor, shape);
    TluWalk walk = {.shape = *shape};
    tlu_walk_add(&walk, &tensor->shape);
    return gather(arena, tensor, &walk);
}

const TluTensor *tlu_tensor_transpose(TluArena *arena, const TluTensor *tensor, const int *perm) {
    TluWalk plain = {.shape = tensor->shape};
    const int64_t *strides = tlu_walk_add(&plain, &tensor->shape);
    TluWalk walk = plain;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        walk.shape.dims[axis] = tensor->shape.dims[perm[axis]];
        walk.strides[0][axis] = strides[perm[axis]];
    }
    return gather(arena, tensor, &walk);
}

static size_t bytes_from(const TluTensor *tensor, int axis) {
    return (size_t)tlu_shape_span(&tensor->shape, axis, tensor->shape.rank) *
           tlu_type_size(tensor->type);
}

// The slices along an axis are all equal if each block of them equals itself shifted by one slice.
static bool is_uniform_along(const TluTensor *tensor, int axis) {
    size_t block = bytes_from(tensor, axis), slice = bytes_from(tensor, axis + 1);
    const char *data = tensor->data;
    for (size_t at = 0; at < bytes_from(tensor, 0); at += block)
        if (memcmp(data + at, data + at + slice, block - slice) != 0)
            return false;
    return true;
}

const TluTensor *tlu_tensor_compact(TluArena *arena, const TluTensor *tensor) {
    if (tensor->count <= 1)
        return tensor;
    tensor = tlu_tensor_unpack(arena, tensor);
    TluWalk walk = {.shape = tensor->shape};
    tlu_walk_add(&walk, &tensor->shape);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (walk.shape.dims[axis] > 1 && is_uniform_along(tensor, axis))
            walk.shape.dims[axis] = 1;
    return tlu_shape_equal(&walk.shape, &tensor->shape) ? tensor : gather(arena, tensor, &walk);
}

void tlu_tensor_join(TluTensor *result, const TluTensor *const *parts, size_t count, int axis) {
    for (int64_t outer = 0, next = 0; next < result->count; outer++)
        for (size_t k = 0; k < count; k++) {
            int64_t block = tlu_shape_span(&parts[k]->shape, axis, parts[k]->shape.rank);
            tlu_tensor_copy(result, next, parts[k], outer * block, block);
            next += block;
        }
}

const TluTensor *tlu_tensor_concat(TluArena *arena, const TluTensor *const *parts, size_t count,
                                   int axis) {
    if (!tlu_arena_check(arena, NULL))
        return tlu_tensor_new(arena, parts[0]->type, &TLU_SCALAR_SHAPE);
    TluShape shape = parts[0]->shape;
    for (size_t k = 1; k < count; k++)
        shape.dims[axis] += parts[k]->shape.dims[axis];
    TluTensor *result = tlu_tensor_new(arena, parts[0]->type, &shape);
    if (result->count == tlu_shape_count(&shape))
        tlu_tensor_join(result, parts, count, axis);
    return result;
}
