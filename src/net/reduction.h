// The reductions of a layer's weights. They are the only steps of planning that read every weight.
#pragma once

#include "src/graph/field.h"

typedef enum {
    TLU_EXTREMES, // the least and the greatest weight
    // The least and the greatest sum of (weight - zero) * x, with x between the two terms.
    TLU_SUMS,
    // For a matrix, with w = weight - zero and terms a, b and c that vary only along the summed
    // axis: the sums of w * a, of (w * b)^2 and of |w| * c.
    TLU_MOMENTS,
} TluReductionKind;

enum { TLU_MAX_TERMS = 3 };

// The fields broadcast to the weights' shape, and have its rank. Those that are not used are NULL.
typedef struct {
    TluReductionKind kind;
    const TluTensor *weights;
    TluAxes axes;
    const TluField *zero, *terms[TLU_MAX_TERMS];
} TluReduction;

// Each result has the weights' shape, with extent 1 along the axes.
typedef struct {
    double *results[TLU_MAX_TERMS];
    double largest; // of TLU_SUMS: the largest magnitude of a weight less its zero
} TluReduced;

static inline int tlu_reduction_results(TluReductionKind kind) {
    return kind == TLU_MOMENTS ? 3 : 2;
}

// Sets `count` elements of each result to what no weights at all would give.
void tlu_reduced_clear(TluReductionKind kind, TluReduced *reduced, int64_t count);

// Takes in the weights, on the threads of this process.
void tlu_reduced_add(const TluReduction *reduction, TluReduced *reduced);

// Takes in the `count` elements of `part`, which belong at `first`.
void tlu_reduced_merge(TluReductionKind kind, TluReduced *reduced, int64_t first,
                       const TluReduced *part, int64_t count);
