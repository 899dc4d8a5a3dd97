// What a layout op does to its data, as a few elementary moves. One description serves to infer the
// op's shape, to fold it on constants, and to carry per-channel facts across it in both directions.
#pragma once

#include "src/graph/field.h"
#include "src/graph/graph.h"

typedef enum {
    TLU_MOVE_RESHAPE,
    TLU_MOVE_TRANSPOSE,
    TLU_MOVE_TAKE,    // output position i along `axis` comes from a known input position
    TLU_MOVE_ANY,     // ... from any position along `axis`, as far as facts are concerned
    TLU_MOVE_SHUFFLE, // any element comes from any other; also stands for moves on unknown shapes
} TluMoveKind;

// What a take does with a position outside its axis.
typedef enum { TLU_BORDER_FILL, TLU_BORDER_EDGE, TLU_BORDER_REFLECT, TLU_BORDER_WRAP } TluBorder;

typedef struct {
    TluMoveKind kind;
    TluShape shape; // of the result
    int perm[TLU_MAX_RANK];
    int axis;
    int64_t start, step;        // a take reads position start + i * step,
    const TluTensor *positions; // or these, if given
    TluBorder border;
} TluMove;

enum { TLU_MAX_MOVES = 2 * TLU_MAX_RANK }; // of a Pad that crops and pads every axis

struct TluLayout {
    TluShape from;
    TluMove *moves;
    int count;
    double fill;
    bool fills; // some elements of the result are `fill`
};

// Room for `capacity` moves on data of shape `from`.
TluLayout *tlu_layout_new(TluArena *arena, const TluShape *from, int capacity);
const TluShape *tlu_layout_shape(const TluLayout *layout);

// Each appends a move, on arguments that the caller has checked.
void tlu_layout_reshape(TluLayout *layout, const TluShape *shape);
void tlu_layout_transpose(TluLayout *layout, const int *perm);
void tlu_layout_shuffle(TluLayout *layout, const TluShape *shape);
TluMove *tlu_layout_any(TluLayout *layout, int axis, int64_t extent);
TluMove *tlu_layout_take(TluLayout *layout, int axis, int64_t extent, int64_t start, int64_t step,
                         TluBorder border);

// Where output position `i` of a take comes from, along an axis of `extent`; -1 if it is filled.
int64_t tlu_move_origin(const TluMove *move, int64_t i, int64_t extent);

// Moves a whole tensor. NULL if a move is not known element by element.
const TluTensor *tlu_layout_apply(TluArena *arena, const TluLayout *layout,
                                  const TluTensor *tensor);

// Restates a field of the input as a field of the result; filled elements take a neighbour's fact.
// Where an element may come from several places their facts are combined with `merge`; without one,
// they must be equal or the result is NULL.
const TluField *tlu_layout_push(TluArena *arena, const TluLayout *layout, const TluField *field,
                                TluCombine merge);

// Restates a field of the result as a field of the input. NULL if it has no such form.
const TluField *tlu_layout_pull(TluArena *arena, const TluLayout *layout, const TluField *field);

// A field of one operand of a concatenation, and the shape of that operand.
typedef struct {
    const TluField *field;
    const TluShape *shape;
} TluPart;

// The field of a concatenation. Where a shape is unknown, the parts' fields are combined with
// `merge`; without one, they must be equal or the result is NULL.
const TluField *tlu_layout_join(TluArena *arena, const TluPart *parts, size_t count, int axis,
                                TluCombine merge);

// The part of a concatenation's field that lies in [start, start + extent) along `axis`.
const TluField *tlu_layout_part(TluArena *arena, const TluField *field, int rank, int axis,
                                int64_t start, int64_t extent);
