// A source is an integer variable x that stands behind a tensor. This file carries sources through
// the ops that leave x as it is. Each function returns NULL where the result is no source.
#pragma once

#include "src/ops/op.h"
#include "src/tables/plan.h"

// What made an accumulator, as far as integer runtimes have different kernels for it.
typedef enum { TLU_OTHER_SUM, TLU_DENSE_SUM, TLU_PRODUCT_SUM } TluSumKind;

// The tensor holds (x - zero) * scale + offset, computed in float64 and rounded to `precision`.
typedef struct {
    const TluField *lo, *hi; // of x
    const TluField *zero, *scale, *offset;
    TluPrecision precision;
    const TluValue *integer; // a tensor that holds x itself, if there is one
    bool is_moved;           // the fields no longer line up with that tensor
    bool is_accumulator;     // x is a sum, perhaps moved about
    TluSumKind kind;         // dense for a matrix of constant weights on the right
    TluBias bias;
    const TluField *bias_steps; // what the op that made it added to x, if anything
} TluSource;

typedef struct {
    TluGraph *graph;
    TluArena *arena;
    const TluSource **sources; // for each value that varies
} TluRanges;

// The tensor `value` itself, anywhere between `lo` and `hi`.
TluSource *tlu_source_integer(TluArena *arena, const TluValue *value, const TluField *lo,
                              const TluField *hi);

// The tensor `value` itself, anywhere in its type.
TluSource *tlu_source_of_type(TluArena *arena, const TluValue *value);

// An input that is one-hot.
TluSource *tlu_source_one_hot(TluArena *arena, const TluValue *value);

TluSource *tlu_source_copy(TluArena *arena, const TluSource *source);

// The largest magnitude of x. From TLU_MAX_INTEGER on, that stands for no bound at all.
double tlu_source_reach(const TluSource *source);

// Whether no fact varies from element to element.
bool tlu_source_is_uniform(const TluSource *source);

// Whether a tensor of `type` can be this source: any float, or an integer that holds x itself.
bool tlu_source_fits(const TluSource *source, TluType type);

// Whether the node passes every value of an integer tensor on unchanged.
bool tlu_node_keeps_integer(const TluNode *node);

// The range of x over all elements, cut to TLU_MAX_INTEGER.
static inline TluRange tlu_source_hull(const TluSource *source) {
    double lo = tlu_field_fold(fmin, source->lo), hi = tlu_field_fold(fmax, source->hi);
    return (TluRange){(int64_t)CLAMP(lo, -TLU_MAX_INTEGER, TLU_MAX_INTEGER),
                      (int64_t)CLAMP(hi, -TLU_MAX_INTEGER, TLU_MAX_INTEGER)};
}

// Through an Identity, a DequantizeLinear, or a Cast that loses nothing.
const TluSource *tlu_source_view(TluArena *arena, const TluNode *node, const TluSource *input);

// Through a layout op. What a Pad fills with joins the domain.
const TluSource *tlu_source_move(TluArena *arena, const TluLayout *layout, const TluSource *input);

// The x that a Pad fills with, given the source that it makes. NULL if it fills nothing.
const TluField *tlu_source_fill(TluArena *arena, const TluLayout *layout, const TluSource *source);

const TluSource *tlu_source_concat(TluArena *arena, const TluNode *node,
                                   const TluSource *const *inputs);

// A Concat's field from those of its operands. Where its shape is unknown they are combined with
// `merge`; without one they must be equal.
const TluField *tlu_concat_field(TluArena *arena, const TluNode *node,
                                 const TluField *const *fields, TluCombine merge);

// Keeps the x at which the tensor lies in [lo, hi]. NULL if some element is left with none.
const TluSource *tlu_source_restrict(TluArena *arena, const TluSource *source, double lo,
                                     double hi);
