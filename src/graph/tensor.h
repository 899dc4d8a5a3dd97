// Immutable row-major arrays, owned by an arena.
//
// If the arena cannot allocate a result, these functions return the scalar zero in its place, and
// the arena remembers the failure. A scalar broadcasts against anything, so a computation may run
// to its end and call tlu_arena_check just once.
#pragma once

#include "src/base/arena.h"
#include "src/graph/shape.h"
#include "src/graph/type.h"

// Computes the elements of a tensor that does not hold them as they are. See packed.h.
typedef struct TluDecoder TluDecoder;
struct TluDecoder {
    void (*read)(const TluDecoder *self, int64_t first, int64_t stride, int64_t count, double *out);
};

typedef struct {
    TluType type;
    TluShape shape;
    int64_t count;
    void *data;     // may be unaligned in a mapped file; only the tensor's creator writes to it
    bool is_packed; // `data` is a TluDecoder, so only the functions here can read the elements
} TluTensor;

// A tensor of zeros.
TluTensor *tlu_tensor_new(TluArena *arena, TluType type, const TluShape *shape);

// The same elements, in memory as they are.
const TluTensor *tlu_tensor_unpack(TluArena *arena, const TluTensor *tensor);

// Gives the same elements another shape of the same count, without copying them.
const TluTensor *tlu_tensor_view(TluArena *arena, const TluTensor *tensor, const TluShape *shape);

// Reads `count` elements as doubles, starting at index `first` and moving `stride` at a time.
void tlu_tensor_read(const TluTensor *tensor, int64_t first, int64_t stride, int64_t count,
                     double *out);

// Stores values that the tensor's type can represent.
void tlu_tensor_write(TluTensor *tensor, int64_t first, int64_t count, const double *values);

// The same for elements of another tensor, which may have another type.
void tlu_tensor_copy(TluTensor *to, int64_t first, const TluTensor *from, int64_t source,
                     int64_t count);

double tlu_tensor_get(const TluTensor *tensor, int64_t index);

// Like tlu_tensor_get, but exact for every int64. A Slice uses the extremes to mean "to the end".
int64_t tlu_tensor_get_int(const TluTensor *tensor, int64_t index);

// Repeats `tensor` to fill `shape`, to which it must broadcast.
const TluTensor *tlu_tensor_expand(TluArena *arena, const TluTensor *tensor, const TluShape *shape);

// Axis k of the result is axis perm[k] of `tensor`.
const TluTensor *tlu_tensor_transpose(TluArena *arena, const TluTensor *tensor, const int *perm);

// Gives extent 1 to each axis along which all elements have the same bits.
const TluTensor *tlu_tensor_compact(TluArena *arena, const TluTensor *tensor);

// Joins tensors of one type whose shapes differ only on `axis`.
const TluTensor *tlu_tensor_concat(TluArena *arena, const TluTensor *const *parts, size_t count,
                                   int axis);

// Does the same into a tensor that exists already. The types may differ.
void tlu_tensor_join(TluTensor *result, const TluTensor *const *parts, size_t count, int axis);
