// The state of the pass that follows batch axes through a graph, shared by the files of that pass.
//
// Each op has a rule that says where the axes of its inputs go. A symbol is "pinned" when its size
// is found to matter, so that it is not a pure batch axis. Whatever a rule does not account for is
// pinned, and so an op with no rule is safe. See symbol.h for free factors.
#pragma once

#include "src/ops/operand.h"

// A product of free factors, in which bit k stands for entry k of the tracer's `factors`.
typedef uint64_t TluProduct;

typedef struct {
    TluGraph *graph;
    TluArena *arena;
    TluSymbols factors[TLU_MAX_SYMBOLS];
    int factor_count;
    const TluTensor **sizes; // for each constant computed from shapes, a TluProduct per element
    TluSymbols pinned;       // the first symbols that were found to matter
    const char *reason;      // what the current node does to them, as a phrase
    // The rest describes the output that is being traced.
    const TluNode *node;
    uint32_t number;
    const TluShape *shape;
    TluBatching result;
    TluSymbols certain; // the symbols of the result that do not come from folded constants alone
    TluAxes *accounted; // for each input, the axes that the rule accounted for, and TLU_SIZES
} TluTracer;

#define TLU_SIZES TLU_AXIS(TLU_MAX_RANK) // stands for the sizes that an input holds as its elements

// batch.c

void tlu_trace_pin(TluTracer *self, TluSymbols symbols, const char *reason);
int64_t tlu_trace_extent(const TluTracer *self, TluSymbols symbols);

// The symbols in some axes of a value, which may be NULL.
TluSymbols tlu_trace_symbols(const TluValue *value, TluAxes axes);

// Adds a free factor to the result.
void tlu_trace_add(TluTracer *self, TluFreeFactor factor, bool is_certain);

// Axis `from` of an input, or of any value, becomes axis `to` of the result. It must agree with any
// other axis that goes there.
void tlu_trace_carry(TluTracer *self, uint32_t input, int from, int to);
void tlu_trace_meet(TluTracer *self, const TluValue *value, int from, int to);

// Carries each axis of the first input except for `held`. A result of lower rank lacks those.
void tlu_trace_carry_except(TluTracer *self, TluAxes held);

// Lets go of axes that end up where no extent is known, so that no proof can depend on their size.
void tlu_trace_release(TluTracer *self, uint32_t input, TluAxes axes);

// sizes.c

TluProduct tlu_trace_product(TluTracer *self, const TluValue *value, TluAxes axes);
TluProduct tlu_trace_factor(TluTracer *self, TluSymbols symbols);
TluSymbols tlu_product_symbols(const TluTracer *self, TluProduct product);

// The free factors in one element of a constant, and in all its elements. The value may be NULL.
TluProduct tlu_trace_size(const TluTracer *self, const TluValue *value, int64_t element);
TluProduct tlu_trace_sizes(const TluTracer *self, const TluValue *value);

// Follows a node that reads a shape or computes with one. Returns false for any other node.
bool tlu_trace_shape_arithmetic(TluTracer *self);

// batch_rules.c and batch_layouts.c

// Each applies the rule of the current node's op.
void tlu_trace_rule(TluTracer *self);
void tlu_trace_layout(TluTracer *self);

// The rule of Expand and ConstantOfShape, whose last input gives the result's shape.
void tlu_trace_target(TluTracer *self);
