// A field gives one number, such as a scale or a lower bound, for every element of some tensor. It
// is a float64 tensor that broadcasts against that tensor, with extent 1 along each axis where the
// number does not vary. So its size grows with the channels, and not with the image.
#pragma once

#include "src/base/numbering.h"
#include "src/graph/tensor.h"

typedef TluTensor TluField;

typedef double (*TluCombine)(double a, double b);
double tlu_plus(double a, double b);
double tlu_minus(double a, double b);
double tlu_times(double a, double b);
double tlu_over(double a, double b);

const TluField *tlu_field_scalar(TluArena *arena, double value);
const TluField *tlu_field_from_tensor(TluArena *arena, const TluTensor *tensor);

// Keeps fields for as long as an arena lasts. Equal small ones, of which a graph has many, are kept
// once.
typedef struct {
    TluArena *arena;
    TluNumbering *numbers;
    GPtrArray *fields;
} TluFieldStore;

TluFieldStore tlu_field_store_new(TluArena *arena);

// As tlu_field_from_tensor.
const TluField *tlu_field_keep(TluFieldStore store, const TluTensor *tensor);

static inline double *tlu_field_values(const TluField *field) {
    return field->data;
}

// Adds or drops leading axes of extent 1, so that the field has exactly `rank` axes.
const TluField *tlu_field_align(TluArena *arena, const TluField *field, int rank);

// Applies `combine` to each pair of elements, with broadcasting.
const TluField *tlu_field_combine(TluArena *arena, TluCombine combine, const TluField *a,
                                  const TluField *b);

// Combines the elements along each of `axes`, which are left with extent 1.
const TluField *tlu_field_reduce(TluArena *arena, TluCombine combine, const TluField *field,
                                 TluAxes axes);

// Combines all the elements.
double tlu_field_fold(TluCombine combine, const TluField *field);

// The axes along which the field varies, numbered as in a tensor that has `rank` axes.
TluAxes tlu_field_axes(const TluField *field, int rank);

bool tlu_field_is(const TluField *field, double value);
bool tlu_field_equal(const TluField *a, const TluField *b);
