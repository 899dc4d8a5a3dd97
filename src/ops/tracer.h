// The state of a pass that follows batch axes through a graph, shared by its files.
//
// A node's rule says where its inputs' axes go. Any free factor or size that the rule does not
// account for matters, and so an op with no rule is safe.
#pragma once

#include "src/ops/op.h"

// A product of free factors, as a set of places in the tracer's `factors`.
typedef uint64_t TluProduct;

typedef struct {
    TluGraph *graph;
    TluArena *arena;
    TluSymbols factors[TLU_MAX_SYMBOLS];
    int factor_count;
    const TluTensor **sizes; // for a constant read from shapes: the TluProduct in each element
    TluSymbols matter;       // those that the node in hand makes matter
    const char *verb;        // what it does to the first of them
    // For the output in hand:
    const TluNode *node;
    uint32_t number;
    const TluShape *shape;
    TluBatching result;
    TluSymbols real;    // those of the result that an export has for certain
    TluAxes *accounted; // for each input: its axes, and TLU_SIZES
} TluTracer;

#define TLU_SIZES TLU_AXIS(TLU_MAX_RANK) // stands for the sizes that an input holds

// batch.c

void tlu_trace_pin(TluTracer *self, TluSymbols symbols, const char *verb);
int64_t tlu_trace_extent(const TluTracer *self, TluSymbols symbols);

// Those in some of a value's axes. The value may be NULL.
TluSymbols tlu_trace_symbols(const TluValue *value, TluAxes axes);

void tlu_trace_add(TluTracer *self, TluFreeFactor factor, bool is_certain);

// An axis of an input becomes axis `to` of the output, where it may meet other inputs' axes.
void tlu_trace_carry(TluTracer *self, uint32_t input, int from, int to);
void tlu_trace_meet(TluTracer *self, const TluValue *value, int from, int to);

// The input goes where no extent is known, and so nothing is proved for any one size.
void tlu_trace_release(TluTracer *self, uint32_t input, TluAxes axes);

// sizes.c

TluProduct tlu_trace_product(TluTracer *self, const TluValue *value, TluAxes axes);
TluProduct tlu_trace_factor(TluTracer *self, TluSymbols symbols);
TluSymbols tlu_product_symbols(const TluTracer *self, TluProduct product);

// The free factors in an element of a constant, and in all of them. The value may be NULL.
TluProduct tlu_trace_size(const TluTracer *self, const TluValue *value, int64_t element);
TluProduct tlu_trace_sizes(const TluTracer *self, const TluValue *value);

// Follows a node that reads a shape, or computes with one. False if it is no such node.
bool tlu_trace_shape_arithmetic(TluTracer *self);

// batch_rules.c

void tlu_trace_rule(TluTracer *self);

// batch_layouts.c

void tlu_trace_layout(TluTracer *self);

// For Expand and ConstantOfShape, whose input of this number gives a shape.
void tlu_trace_target(TluTracer *self, uint32_t input);
