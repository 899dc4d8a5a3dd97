// A model's dataflow graph, independent of any file format.
#pragma once

#include "src/base/sha256.h"
#include "src/graph/label.h"
#include "src/graph/symbol.h"
#include "src/graph/tensor.h"
#include "src/program/program.h"

typedef struct TluGraph TluGraph;
typedef struct TluOp TluOp;
typedef struct TluLayout TluLayout;
typedef struct TluStage TluStage;

// What is known about the integers that a float tensor may hold. Later entries promise more.
typedef enum {
    TLU_NOT_INTEGER_VALUED,
    TLU_FLOAT_INPUT,    // an input of the model, perhaps after layout ops
    TLU_BOUNDED_INPUT,  // an input that the user declares to hold integers in a given range
    TLU_SCALED_SOURCE,  // an integer tensor times a scale, as a QONNX quantizer gives
    TLU_INTEGER_VALUED, // integers that were computed in floating point
    TLU_INTEGER_SOURCE, // integers whose bounds the range analysis will track
} TluIntegrality;

// A tensor in fixed point, whose real value is `integer` divided by 2^scale.
typedef struct {
    TluValue *integer;
    int scale;
} TluHeld;

// The stages that a float tensor passes through in fixed point.
typedef struct {
    TluHeld first;   // as its op produces it
    TluHeld wide;    // after any clamp to known bounds, and before any rebase
    TluHeld last;    // as its consumers read it
    int64_t divisor; // of the rebase from `wide` to `last`, or 0 if there is none
} TluFixed;

// How many terms `first` is the sum of, if the tensor is their mean. Otherwise it is 1.
static inline int64_t tlu_fixed_terms(const TluFixed *fixed) {
    return fixed->divisor ? fixed->divisor >> (fixed->wide.scale - fixed->last.scale) : 1;
}

struct TluValue {
    const char *name;
    uint32_t id; // its index in the graph's values, and in the arrays that passes keep for them
    TluType type;
    TluShape shape;
    TluNode *producer;           // NULL for an input or an initializer
    bool is_used;                // some output of the graph depends on it
    bool is_constant;            // it does not depend on the values of any input
    const TluTensor *tensor;     // a constant's elements, once they have been folded
    const TluLayout *layout;     // how a layout op makes it from that op's first input
    bool is_inner;               // tluforge added it, and the model does not have it
    bool is_one_hot;             // an input that is all 0 but for a single 1 along its last axis
    bool is_mask;                // an input of wide integers that says which keys attention sees
    const int64_t *initial;      // of an input that is state: its elements before the first call
    const TluShape *declared;    // the shape that the model declares for it, which may be wrong
    bool is_shape_believed;      // some of its shape was taken from `declared`, and not inferred
    const TluBatching *batching; // its batch axes, or NULL
    TluIntegrality integrality;
    const TluValue *holder; // for an inner integer: the model's float tensor that stands for it
    const TluTensor *held_scale, *held_offset; // holder = integer * scale + offset, unless NULL
    TluValue *exposed;     // for an integer-valued float: its copy by way of an inner integer
    const TluFixed *fixed; // set once it is lowered to fixed point
    const TluLabel *label; // of an integer, under ezkl's rules
};

// An op's row in its table uses these letters to give the kind of each attribute.
typedef enum {
    TLU_ATTRIBUTE_FLOAT = 'f',
    TLU_ATTRIBUTE_INT = 'i',
    TLU_ATTRIBUTE_STRING = 's',
    TLU_ATTRIBUTE_TENSOR = 't',
    TLU_ATTRIBUTE_FLOATS = 'F',
    TLU_ATTRIBUTE_INTS = 'I',
    TLU_ATTRIBUTE_STRINGS = 'S',
    TLU_ATTRIBUTE_OTHER = '?',
} TluAttributeKind;

typedef struct {
    const char *name;
    TluAttributeKind kind;
    const char *text;        // a string, or several with commas between
    const TluTensor *tensor; // the numbers, for every other kind
    const TluGraph *body;    // of a Scan in fixed point; it finds outer tensors by their names
} TluAttribute;

// A clamp that a repair adds. It is left out of the net if its operand stays within these bounds.
typedef struct {
    double lo, hi;
} TluGuard;

struct TluNode {
    const char *name; // the name of its first output, if the model gives it none
    const char *op_type;
    const char *domain; // empty for the standard one
    uint32_t id;
    uint32_t input_count, output_count, attribute_count;
    TluValue **inputs;  // NULL where omitted; the values that its subgraphs capture come last
    TluValue **outputs; // NULL where omitted, but never the first
    TluAttribute *attributes;
    const TluOp *op;       // NULL if the op is unknown
    const TluNode *origin; // the model's node that was expanded into this one, or NULL
    const void *message;   // the node as the model's file has it, or NULL
    TluAxes axes;          // of its first input, along which it works; all, unless that is known
    const char *refusal;   // why it is not supported, or NULL
    const TluProgram *program; // computes the output from the inputs, in a stage or in fixed point
    const TluStage *stage;     // NULL unless it is a stage of a runtime's integer kernel

    // For the nodes of a graph in fixed point:
    const GPtrArray *fused; // the float nodes that a lookup stands for
    const TluGuard *guard;
    bool is_implied; // it is a clamp that tluforge added, so ezkl's reading of the model has none
    // For a float node under ezkl's rules: why ezkl may compute something else, or NULL.
    const char *doubt;
};

struct TluGraph {
    TluArena *arena;
    // In fixed point, these find the row that expands a node into simpler ones, or return NULL. The
    // first is asked before the node is inferred, and the second after.
    const TluOp *(*find_first)(const TluGraph *graph, const TluNode *node);
    const TluOp *(*find_composite)(const TluNode *node);
    GPtrArray *float_nodes;   // the nodes as they were before lowering to fixed point
    const char *lowered_mask; // names a mask constant that had to be raised to fit fixed point
    GPtrArray *nodes;
    GPtrArray *values;
    GPtrArray *inputs;
    GPtrArray *outputs;
    GHashTable *values_by_name;
    int opset;
    GArray *symbols;     // TluSymbol
    GArray *symbol_uses; // TluSymbolUse
    // Whether nodes may be restated as others. Artifacts of formats 1 and 2 were made without that,
    // and nothing is known of how ezkl would read such nodes.
    bool allows_rewrites;
    // Whether it may also have subnets that approximate, and the narrower bounds and fewer cells
    // that go with them. Rounded tables and ezkl's rules have none of that.
    bool takes_subnets;
    bool believes_declarations; // declared shapes are used where inference finds none
    const GArray *mapped;       // TluMapping: the files that its tensors may lie in; may be NULL
    TluPendingHash *sha256;     // of the model's file and its external data
};

static inline TluSymbol *tlu_graph_symbol(const TluGraph *graph, guint number) {
    return &g_array_index(graph->symbols, TluSymbol, number);
}

TluGraph *tlu_graph_new(void);
void tlu_graph_free(TluGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluGraph, tlu_graph_free)

// The value of this name. Its first mention creates it, with no type and no shape.
TluValue *tlu_graph_value(TluGraph *graph, const char *name);
TluValue *tlu_graph_find(const TluGraph *graph, const char *name);

// Adds a value that the model does not have. It can be found by name unless that name is taken.
TluValue *tlu_graph_inner_value(TluGraph *graph, const char *name);

// Adds such a value as a constant.
TluValue *tlu_graph_constant(TluGraph *graph, const char *name, const TluTensor *tensor);

// Gives the value the type, shape and elements of the tensor. Returns the value.
TluValue *tlu_value_set_constant(TluValue *value, const TluTensor *tensor);

// Counts the inputs that the user must give. They come first, and any others are state.
guint tlu_graph_given_inputs(const TluGraph *graph);

// Appends a node for the caller to fill.
TluNode *tlu_graph_add_node(TluGraph *graph, uint32_t inputs, uint32_t outputs,
                            uint32_t attributes);

// Drops the nodes that no output depends on, and puts each of the others after its producers. An
// order that is already valid is kept. Fails on a cycle, or on a tensor that nothing defines.
bool tlu_graph_sort(TluGraph *graph, GError **error);

// NULL if omitted.
TluValue *tlu_node_input(const TluNode *node, uint32_t index);
const TluAttribute *tlu_node_attribute(const TluNode *node, const char *name);

int64_t tlu_node_int(const TluNode *node, const char *name, int64_t absent);
double tlu_node_float(const TluNode *node, const char *name, float absent);
const char *tlu_node_text(const TluNode *node, const char *name, const char *absent);
const TluTensor *tlu_node_tensor(const TluNode *node, const char *name);

// Prefixes `*error` with the node's name and op. Returns false.
bool tlu_node_blame(const TluNode *node, GError **error);
