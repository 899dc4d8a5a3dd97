// Weights that are read in place. A language model's would be many times their size as floats, or
// even as bytes, so these tensors compute each element when it is read.
#pragma once

#include "src/graph/tensor.h"

// Integers of `bits` bits that share bytes, the first in the lowest bits. `type` says whether they
// have a sign. The bytes must outlive the tensor.
const TluTensor *tlu_packed_bits(TluArena *arena, const void *bytes, int bits, TluType type,
                                 const TluShape *shape);

// Where the numbers for element [outer, along, inner] lie in a tensor. For scales and zero points,
// `along` counts blocks.
typedef struct {
    const TluTensor *tensor;
    int64_t outer, along, inner;
} TluStrided;

// Floats that are (code - zero) * scale, with a scale and a zero point for each block along an
// axis.
typedef struct {
    TluShape shape;
    int axis;
    int64_t block;
    TluStrided codes, scales, zeros;
    TluType type;
} TluBlocked;

// The strides of a tensor that has the axes of the blocked one, in their order.
TluStrided tlu_strided_along(const TluTensor *tensor, int axis);

const TluTensor *tlu_packed_blocks(TluArena *arena, const TluBlocked *blocked);

bool tlu_tensor_has_blocks(const TluTensor *tensor);

// Either of the two above. A tensor is taken apart into this, and made again from it, when it is
// sent.
typedef struct {
    const void *bytes; // NULL if it has blocks
    int bits;
    TluBlocked blocked;
    double factor; // as for tlu_packed_rounded, or 0
} TluPacking;

TluPacking tlu_packed_parts(const TluTensor *tensor);
const TluTensor *tlu_packed_of(TluArena *arena, const TluPacking *parts, TluType type,
                               const TluShape *shape);

// The elements of any tensor from `first` on, in that shape. Nothing is copied or decoded.
const TluTensor *tlu_tensor_part(TluArena *arena, const TluTensor *tensor, int64_t first,
                                 const TluShape *shape);

// The transpose of a tensor with blocks, if it is a matrix. NULL for any other.
const TluTensor *tlu_packed_flipped(TluArena *arena, const TluTensor *tensor);

// The elements of such a tensor times a power of two, rounded with ties away from 0, in a signed
// type that holds them. NULL for any other tensor, or if they can pass 2^53.
const TluTensor *tlu_packed_rounded(TluArena *arena, const TluTensor *tensor, double factor);
