// What intervals would lose, because it rests on one tensor being used twice: that x - max(x) is at
// most 0, and that Softmax and the norms are bounded. It is found in the float graph, so it is the
// same whether those are ops or spelt out.
#pragma once

#include "src/ops/op.h"

typedef enum {
    TLU_TRAIT_NONE,
    TLU_TRAIT_GREATEST,       // of `of`, along `axes`
    TLU_TRAIT_BELOW_GREATEST, // so it is 0 somewhere along `axes`
    TLU_TRAIT_EXPONENTIAL,    // and 1 somewhere along `axes`, if there are any
    TLU_TRAIT_MAGNITUDE,      // of `of`
    TLU_TRAIT_SQUARE,         // of `of`
    TLU_TRAIT_SQUARED_NORM,   // it is at least (of / ratio)^2
    TLU_TRAIT_NORM,           // it is at least |of| / ratio
    TLU_TRAIT_INVERSE_NORM,   // 1 over that
} TluTrait;

typedef struct {
    TluTrait trait;
    const TluValue *of;
    TluAxes axes;
    double ratio;
    double lo, hi;    // of the tensor's own values
    bool is_quotient; // rounding can take it past those
} TluFact;

// One for each value. The caller frees them.
TluFact *tlu_facts_find(TluGraph *graph);

// The number that every element of a constant operand is, or else NaN.
double tlu_operand_number(const TluNode *node, uint32_t input);
