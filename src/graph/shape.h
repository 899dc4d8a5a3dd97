// Tensor shapes. After an op that is not supported, a rank or a dimension may be unknown.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TLU_MAX_RANK = 10, TLU_UNKNOWN = -1 };

typedef struct {
    int rank;
    int64_t dims[TLU_MAX_RANK];
} TluShape;

typedef struct {
    char text[TLU_MAX_RANK * 22 + 3];
} TluShapeText;

// A set of axes, axis k being bit k.
typedef unsigned TluAxes;
#define TLU_AXIS(k) (1U << (k))
#define TLU_ALL_AXES (~0U)

#define TLU_SCALAR_SHAPE ((TluShape){.rank = 0})
#define TLU_UNKNOWN_SHAPE ((TluShape){.rank = TLU_UNKNOWN})

// A shape of `rank` dimensions, each equal to `extent`.
TluShape tlu_shape_filled(int rank, int64_t extent);

// The shape [extent, 1, ..., 1], which lays a list along the first of a tensor's last `rank` axes.
TluShape tlu_shape_along(int rank, int64_t extent);

// The product of the dimensions in [from, to); TLU_UNKNOWN if one is unknown or it overflows.
int64_t tlu_shape_span(const TluShape *shape, int from, int to);
int64_t tlu_shape_count(const TluShape *shape);

// Whether two extents are both known, and differ.
static inline bool tlu_extents_disagree(int64_t a, int64_t b) {
    return a >= 0 && b >= 0 && a != b;
}

bool tlu_shape_equal(const TluShape *a, const TluShape *b);

// The same shape under broadcasting, with leading ones added or dropped to give it `rank`.
TluShape tlu_shape_align(const TluShape *shape, int rank);

// The shape after a reduction along `axes`, which either stay with an extent of 1 or are dropped.
TluShape tlu_shape_reduced(const TluShape *shape, TluAxes axes, bool keeps_axes);

// Broadcasts `*shape` with `other` in place, as NumPy does. Returns false if they are incompatible.
bool tlu_shape_broadcast(TluShape *shape, const TluShape *other);

// Whether `part` broadcasts to `whole` without enlarging it.
bool tlu_shape_fits(const TluShape *part, const TluShape *whole);

TluShapeText tlu_shape_text(const TluShape *shape);
