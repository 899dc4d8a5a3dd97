// A model's dataflow graph, free of any file format.
#pragma once

#include "src/base/sha256.h"
#include "src/graph/symbol.h"
#include "src/graph/tensor.h"
#include "src/program/program.h"

typedef struct TluOp TluOp;
typedef struct TluLayout TluLayout;

// What a float tensor is known to hold, in rising order of promise.
typedef enum {
    TLU_NOT_INTEGER_VALUED,
    TLU_FLOAT_INPUT,    // an input of the model, perhaps moved about
    TLU_BOUNDED_INPUT,  // one that the user says holds integers, in a given range
    TLU_SCALED_SOURCE,  // a dialect's quantizer's output
    TLU_INTEGER_VALUED, // integers, computed
    TLU_INTEGER_SOURCE, // integers that the analysis will know as a source
} TluIntegrality;

// In fixed point, a tensor is this integer over 2^scale.
typedef struct {
    TluValue *integer;
    int scale;
} TluHeld;

// The integers that stand for a float tensor, one after another.
typedef struct {
    TluHeld first;   // as its op gives it
    TluHeld wide;    // before any rebase
    TluHeld last;    // as its consumers take it
    int64_t divisor; // between those two, or 0
} TluFixed;

struct TluValue {
    const char *name;
    uint32_t id; // its place in the graph's values, for arrays that passes keep beside it
    TluType type;
    TluShape shape;
    TluNode *producer;           // NULL for an input or an initializer
    bool is_used;                // by a node that matters, or as an output
    bool is_constant;            // it depends on no input's values
    const TluTensor *tensor;     // a constant's elements, once something has needed them
    const TluLayout *layout;     // how a layout op makes it from that op's first input
    bool is_inner;               // the model does not have it
    bool is_one_hot;             // an input with a single 1 along its last axis, and else 0
    const TluShape *declared;    // what the model says of a computed value, which proves nothing
    bool is_shape_believed;      // its shape is partly that, and not inferred
    const TluBatching *batching; // the batch axes that it has, if any
    TluIntegrality integrality;
    const TluValue *holder; // for an inner integer: the model's float tensor that stands for it
    const TluTensor *held_scale, *held_offset; // how that holds it, unless just as it is
    TluValue *exposed;     // for integers in a float: the same again, after an inner integer
    const TluFixed *fixed; // once it is lowered to fixed point
};

// The letters are those by which an op's row lists its attributes.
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
    const TluTensor *tensor; // numbers of any other kind
} TluAttribute;

// What ezkl's circuit asks of the operands of a node that has no table.
typedef enum { TLU_NO_DEMAND, TLU_COMPARES, TLU_INVERTS } TluDemand;

struct TluNode {
    const char *name; // its own, or else its first output's
    const char *op_type;
    const char *domain; // empty for the standard one
    uint32_t id;
    uint32_t input_count, output_count, attribute_count;
    TluValue **inputs;  // NULL where omitted; then come the values that its subgraphs capture
    TluValue **outputs; // NULL where omitted, but never the first
    TluAttribute *attributes;
    const TluOp *op;       // NULL if the op is unknown
    const TluNode *origin; // the model's node that it is part of, unless it is one itself
    const void *message;   // a node of the model as its file has it
    const char *refusal;   // why it cannot be understood, or NULL
    // For the nodes of a graph in fixed point:
    const TluProgram *program; // of its inputs
    const GPtrArray *fused;    // the float nodes that a lookup stands for
    TluDemand demand;
};

typedef struct {
    TluArena *arena;
    // In fixed point, gives the row that spells a node out in simpler ones, or NULL.
    const TluOp *(*find_composite)(const TluNode *node);
    GPtrArray *float_nodes;   // as they were before lowering to fixed point
    const char *lowered_mask; // a constant that was too far below 0 for that
    GPtrArray *nodes;
    GPtrArray *values;
    GPtrArray *inputs;
    GPtrArray *outputs;
    GHashTable *values_by_name;
    int opset;
    GArray *symbols;            // TluSymbol
    GArray *symbol_uses;        // TluSymbolUse
    bool has_batched_constants; // an export must repeat some of its constants for each sample
    bool believes_declarations; // where a shape cannot be inferred
    const GPtrArray *mapped;    // the files of its external data, as GBytes; may be NULL
    TluPendingHash *sha256;     // of the model's file and its external data
} TluGraph;

static inline TluSymbol *tlu_graph_symbol(const TluGraph *graph, guint number) {
    return &g_array_index(graph->symbols, TluSymbol, number);
}

// Whether the tensor's data lies in one of the mapped files.
bool tlu_graph_maps(const TluGraph *graph, const TluTensor *tensor);

TluGraph *tlu_graph_new(void);
void tlu_graph_free(TluGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluGraph, tlu_graph_free)

// The value of this name, made on first mention with no type and no shape.
TluValue *tlu_graph_value(TluGraph *graph, const char *name);
TluValue *tlu_graph_find(const TluGraph *graph, const char *name);

// A value that the model does not have. It can be found by its name if no other has that.
TluValue *tlu_graph_inner_value(TluGraph *graph, const char *name);

// Appends a node for the caller to fill.
TluNode *tlu_graph_add_node(TluGraph *graph, uint32_t inputs, uint32_t outputs,
                            uint32_t attributes);

// Drops the nodes that no output depends on, and puts each after its producers, keeping the given
// order where it already is so. Fails on a cycle or a tensor that nothing defines.
bool tlu_graph_sort(TluGraph *graph, GError **error);

// NULL if omitted.
TluValue *tlu_node_input(const TluNode *node, uint32_t index);
const TluAttribute *tlu_node_attribute(const TluNode *node, const char *name);

int64_t tlu_node_int(const TluNode *node, const char *name, int64_t absent);
double tlu_node_float(const TluNode *node, const char *name, float absent);
const char *tlu_node_text(const TluNode *node, const char *name, const char *absent);
const TluTensor *tlu_node_tensor(const TluNode *node, const char *name);

// Names the node in front of `*error`. Returns false.
bool tlu_node_blame(const TluNode *node, GError **error);
