// A gradient is a sum with a term for each reader of a tensor. Most have one term, and a search is
// bound by memory, so the sum is not cleared if its first term can be written instead.
#pragma once

#include "src/graph/field.h"
#include "src/kernel/blocks.h"

typedef struct {
    TluField field;
    bool is_empty; // it has no term yet, and its elements are undefined
} TluSum;

// The elements, for the caller to add to.
TluField *tlu_sum_open(TluSum *sum);

// Adds `factor` times `terms`, along any axes by which the sum broadcasts to them.
void tlu_sum_add(TluSum *sum, const TluTensor *terms, double factor);

// The same, as if the sum had that shape.
void tlu_sum_add_as(TluSum *sum, const TluShape *shape, const TluTensor *terms, double factor);

// Adds a term of that shape, a part at a time. All of it must be added.
typedef struct {
    double *sums;
    TluStream places;
    bool writes;
} TluAdder;

TluAdder tlu_adder_start(TluSum *sum, const TluShape *shape);
void tlu_adder_add(TluAdder *adder, const double *terms, int64_t count, double factor);
