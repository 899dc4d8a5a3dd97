// The symbolic dimensions of a graph's inputs, and where they lie in the tensors after them.
#pragma once

#include "src/graph/shape.h"

typedef struct TluNode TluNode;
typedef struct TluValue TluValue;

typedef struct {
    const char *name; // INPUT[AXIS], if the model gives it none
    int64_t extent;   // the size at which the graph is analysed
    bool is_given;    // the user gave that size
    const TluValue *input;
    int axis;           // of that input, where it first appears
    const char *reason; // why its size matters; NULL for a pure batch axis
} TluSymbol;

// A set of the graph's symbols, in which bit k stands for symbol k.
typedef uint64_t TluSymbols;
enum { TLU_MAX_SYMBOLS = 64 };
#define TLU_SYMBOL(k) ((TluSymbols)1 << (k))

// A free factor is a factor of an axis's extent that may change at run time. In an axis that merges
// a batch with 8 heads, the batch has an `inner` of 8 if it comes first, and of 1 if the heads do.
typedef struct {
    TluSymbols symbols; // several, if they were broadcast together: the factor is their greatest
    int axis;
    int64_t inner; // the product of the factors that follow it in the axis
} TluFreeFactor;

// All of a tensor's free factors, from the outermost to the innermost.
typedef struct {
    int count;
    TluFreeFactor at[TLU_MAX_RANK];
    bool is_borrowed; // only folded constants gave it the factors
} TluBatching;

// An axis of an input that has a symbol.
typedef struct {
    TluValue *input;
    int axis;
    uint32_t symbol;
} TluSymbolUse;
