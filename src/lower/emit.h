// Appends nodes to the net as a graph is lowered.
//
// What a layer lowers to depends on its bounds: a sum that can leave its type is no integer op, and
// a function that changes nothing on its domain is no site. So the bounds follow the net as it
// grows.
#pragma once

#include "src/bounds/bounds.h"
#include "src/ops/op.h"

// What made an accumulator, as far as integer runtimes have different kernels for it.
typedef enum { TLU_OTHER_SUM, TLU_DENSE_SUM, TLU_PRODUCT_SUM } TluSumKind;

// A source is a tensor of integers x in the net that stands behind a tensor of the model. That
// tensor holds (x - zero) * scale + offset, computed in float64 and rounded to `precision`.
typedef struct {
    TluNetNode *x; // NULL where only the other fields are of interest
    TluBounds bounds;
    const TluField *zero, *scale, *offset;
    TluPrecision precision;
    double slack; // in a subnet: the model's tensor may lie this far from that, in its own units
    const TluValue *integer; // a tensor of the graph that holds x itself, if there is one
    bool is_moved;           // the fields no longer line up with that tensor
    bool is_accumulator;     // x is a sum, perhaps moved about
    TluSumKind kind;         // dense for a matrix of constant weights on the right
    TluBias bias;
    const TluField *bias_steps; // what the op that made it added to x, if anything
} TluSource;

typedef struct {
    TluGraph *graph;
    TluArena *arena;
    TluNet *net;
    TluNetBounds bounds;
    const TluSource **sources; // for each value that varies, if it has one
    TluNetNode **tensors;      // for each value, the node that holds it, once something has asked
    TluNetNode **integers;     // for each quantized constant, likewise
    GArray *wanted;            // TluWanted
    TluNetNode *zero, *unit;   // an integer 0, and a scale of 1
    GHashTable *numbers[2]; // the constants that are single numbers, by value: reals, then integers
} TluEmitter;

// A stand-in for the model's own computation of a value. Most values inside a site are never asked
// for, so the float edges are lowered last, from these.
typedef struct {
    TluNetNode *stand_in;
    TluValue *value;
    bool
        is_named; // it is to be the model's tensor of that name, and not a second computation of it
} TluWanted;

TluEmitter tlu_emitter_start(TluArena *arena, TluGraph *graph, const TluPlan *plan,
                             TluWorkers *workers);

// A node of integers that has the value's name, shape and batch axes, and as yet no operands.
TluNetNode tlu_node_like(const TluValue *value, TluNetOp op);

// Appends `node`, with the operands, attributes and variant of `parts`.
TluNetNode *tlu_emit_node(const TluEmitter *emitter, TluNetNode node, TluNetNode parts);
#define TLU_EMIT(emitter, node, ...) tlu_emit_node(emitter, node, (TluNetNode){__VA_ARGS__})

// Its type is TLU_INTEGER, or the tensor's own.
TluNetNode *tlu_emit_constant(const TluEmitter *emitter, TluType type, const TluTensor *tensor);

// A constant that has the value's shape and batch axes.
TluNetNode *tlu_emit_folded(const TluEmitter *emitter, const TluValue *value, TluType type,
                            const TluTensor *tensor);

// `x`, repeated if need be to the shape and the batch axes of `like`.
TluNetNode *tlu_emit_fit(const TluEmitter *emitter, TluNetNode *x, const TluValue *like);

// `x`, with the same bounds for all its elements.
TluNetNode *tlu_emit_hull(const TluEmitter *emitter, TluNetNode *x);

// Whether a tensor has a number for each position as well as for each channel, as a positional
// embedding, a rotary table or a causal mask has. It would give a site a cell for each element.
bool tlu_is_positional(const TluTensor *tensor);

// The hull of `x` if its bounds are positional, and otherwise `x`.
TluNetNode *tlu_emit_merged(const TluEmitter *emitter, TluNetNode *x);

// x + constant, or x - constant.
TluNetNode *tlu_emit_offset(const TluEmitter *emitter, TluNetNode *x, TluAddVariant variant,
                            const TluField *constant);

// The whole numbers in a tensor of the model, which lie within those bounds, as integers.
TluNetNode *tlu_emit_enter(const TluEmitter *emitter, TluNetNode *tensor, TluBounds bounds);

// `x` under an assumption about the tensor of that name. `range` is NULL for all but a range.
TluNetNode *tlu_emit_assume(const TluEmitter *emitter, TluNetNode *x, TluAssumeVariant variant,
                            const char *name, const TluBounds *range);

// The node that holds the value in the model's own type. If the value has a source, that node
// follows from it. Otherwise it is a stand-in until tlu_lower_edges has run.
TluNetNode *tlu_emit_tensor(const TluEmitter *emitter, TluValue *value);

// A stand-in, even if the value has a source or a stand-in already.
TluNetNode *tlu_emit_wanted(const TluEmitter *emitter, TluValue *value, bool is_named);

// The bounds of a node of integers. A constant's are merged along `axes`.
TluBounds tlu_emitted_bounds(const TluEmitter *emitter, const TluNetNode *x, TluAxes axes);
