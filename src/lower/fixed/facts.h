// Finds the bounds that interval analysis misses because they rest on one tensor being used twice:
// x - max(x) is at most 0, and the results of Softmax and the normalizations are bounded. They are
// found in the float graph after expansion, so a model may also write those ops out itself.
#pragma once

#include "src/ops/operand.h"

// How a tensor relates to another tensor x, which is its fact's `of`.
typedef enum {
    TLU_TRAIT_NONE,
    TLU_TRAIT_GREATEST,       // max(x) along `axes`
    TLU_TRAIT_BELOW_GREATEST, // x - max(x), which is 0 somewhere along `axes`
    TLU_TRAIT_EXPONENTIAL,    // an Exp, which is 1 somewhere along `axes` if there are any
    TLU_TRAIT_MAGNITUDE,      // |x|
    TLU_TRAIT_SQUARE,         // x^2
    TLU_TRAIT_SQUARED_NORM,   // at least (x / ratio)^2
    TLU_TRAIT_NORM,           // at least |x| / ratio
    TLU_TRAIT_INVERSE_NORM,   // the reciprocal of such a norm
} TluTrait;

typedef struct {
    TluTrait trait;
    const TluValue *of;
    TluAxes axes;
    double ratio;
    double lo, hi;    // bounds on the tensor's own values
    bool is_quotient; // rounding can take it past those bounds
} TluFact;

// Returns one fact for each value. The caller frees them.
TluFact *tlu_facts_find(TluGraph *graph);
