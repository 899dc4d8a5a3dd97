// The integer network, or net: the one program that tluforge verifies, stores, runs and exports.
//
// It is a list of nodes in SSA form. Each makes one tensor from earlier ones, and each has one of a
// small, closed set of ops. A tensor either holds the net's own exact integers, or has one of the
// model's types. The second kind belongs to the float edges and to any skipped part.
#pragma once

#include "src/graph/field.h"
#include "src/graph/label.h"
#include "src/graph/symbol.h"
#include "src/program/program.h"

// The operands of each op are in brackets. The artifact stores these numbers.
typedef enum {
    TLU_NET_INPUT,
    TLU_NET_CONSTANT,
    TLU_NET_ENTER,  // (tensor, lo, hi): the whole numbers of a model's tensor, as integers
    TLU_NET_LEAVE,  // (x, zero, scale, offset): (x - zero) * scale + offset, in a model's type
    TLU_NET_ASSUME, // (x), or (x, lo, hi) for a range or limits: x again, if the assumption holds
    TLU_NET_OPAQUE, // (any): a node of the model that the net does not spell out
    TLU_NET_CONVOLUTION, // (x, weights, x's zero, the weights' zero, bias)
    TLU_NET_MATMUL,      // (a, b, a's zero, b's zero, bias)
    TLU_NET_POOL,        // (x): a sum or a maximum under a sliding kernel
    TLU_NET_REDUCE,      // (x): a sum or an extreme along whole axes
    TLU_NET_ADD,         // (a, b): a sum or a difference
    TLU_NET_COMPUTE,     // (inputs of its program): multiplies, compares and the like
    TLU_NET_SELECT,      // (mask, a, b): a where the mask is 1, and b where it is 0
    TLU_NET_SITE,        // (inputs of a site of the plan): its tables, forms or rebases
    TLU_NET_BROADCAST,   // (x), and perhaps a tensor that has the shape, if that is unknown
    TLU_NET_RESHAPE,     // (x)
    TLU_NET_TRANSPOSE,   // (x)
    TLU_NET_TAKE,        // (x, fill, positions): slices, pads or repeats one axis
    TLU_NET_GATHER,      // (x, indices): the same at positions that are known only at run time
    TLU_NET_CONCAT,      // (parts)
    TLU_NET_OPS,
} TluNetOp;

// The variants of the ops that have some. That of `leave` is the TluPrecision that it rounds to.
typedef enum {
    TLU_ASSUME_RANGE,
    TLU_ASSUME_INTEGERS,
    TLU_ASSUME_ONE_HOT, // along the last axis
    TLU_ASSUME_SHAPE,
    TLU_ASSUME_LIMITS, // a range that tluforge has assumed by itself; nothing runs outside it
} TluAssumeVariant;

// Only another runtime can compute a foreign node. A node with several outputs is read by results.
typedef enum {
    TLU_OPAQUE_FOREIGN,
    TLU_OPAQUE_RESULT,
    TLU_OPAQUE_SOFTMAX,
    TLU_OPAQUE_LOG_SOFTMAX,
    TLU_OPAQUE_ARG_MAX, // with two outputs, the extreme and then its index
    TLU_OPAQUE_ARG_MIN,
    TLU_OPAQUE_GATHER_ELEMENTS,
} TluOpaqueVariant;

typedef enum { TLU_CONVOLVE_FORWARD, TLU_CONVOLVE_TRANSPOSED } TluConvolutionVariant;

// As NumPy's matmul; the same where each row of `a` is one-hot; or of two matrices.
typedef enum { TLU_MATMUL_STACKED, TLU_MATMUL_ONE_HOT, TLU_MATMUL_MATRICES } TluMatmulVariant;

typedef enum {
    TLU_REDUCE_SUM,
    TLU_REDUCE_MAX,
    TLU_REDUCE_MIN
} TluReduceVariant; // no pool takes a minimum

typedef enum { TLU_ADD_PLUS, TLU_ADD_MINUS } TluAddVariant;

// A hull gives all its elements the same bounds.
typedef enum { TLU_BROADCAST_PLAIN, TLU_BROADCAST_HULL } TluBroadcastVariant;

// The bounds of a resize are those of its whole axis, wherever each element comes from.
typedef enum { TLU_TAKE_SLICE, TLU_TAKE_RESIZE } TluTakeVariant;

// An op's attributes are a list of int64, which the structs below give names to.

// How a kernel slides along one axis. `extra` lengthens the result of a transposed convolution.
typedef struct {
    int64_t input, kernel, stride, dilation, padding_before, padding_after, extra;
} TluSlide;

// Padding is worked out at run time only where an extent is unknown.
typedef enum { TLU_PADS_GIVEN, TLU_PADS_SAME_UPPER, TLU_PADS_SAME_LOWER } TluPadding;

typedef struct {
    int64_t groups;
    int64_t padding;                   // TluPadding
    int64_t rounds_up;                 // a pool's last place may overhang the padding
    TluSlide slides[TLU_MAX_RANK - 2]; // only one for each axis after the channels is present
} TluSliding;

// Element i along the axis is element start + i * step of x, unless `positions` is given.
typedef struct {
    int64_t axis, start, step;
    int64_t border; // TluBorder; `fill` is given if it is TLU_BORDER_FILL
} TluTake;

typedef struct {
    int64_t outputs;    // of the model's node; for a result, which of them it is
    int64_t axes;       // TluAxes along which it works, unless it is foreign
    int64_t takes_last; // an ArgMax gives the last of equal extremes
} TluOpaque;

// The model's own node that an opaque node or a float edge stands for. Exports repeat it.
typedef struct {
    const TluTensor *bytes; // as the model's format writes it
    uint32_t inputs;        // the node takes the first this many operands
    const char *warning;    // why a plain runtime may not know it, or NULL
    const char *refusal;    // why no runtime would compute what was verified, or NULL
} TluSpelling;

typedef struct TluNetNode TluNetNode;
struct TluNetNode {
    uint8_t op; // TluNetOp
    uint8_t variant;
    bool is_tensor; // it holds the model's tensor of this name, and no other node does
    bool is_mapped; // a constant's elements lie in a mapped file
    uint32_t id;    // its place in the net, for the arrays that passes keep beside it
    TluType type;
    uint32_t operand_count, attribute_count;
    const char *name;            // of the model's tensor that it makes, or helps to make
    const char *layer, *op_type; // of the model's node that it is part of; empty if there is none
    // An op that works element by element may have a larger shape than its operands, and repeats
    // them. After a skipped node, a rank or an extent may be unknown.
    TluShape shape;
    const TluBatching *batching; // the batch axes in that shape, or NULL
    TluNetNode **operands;       // NULL where one is omitted
    union {
        const int64_t *attributes;
        const TluSliding *sliding;
        const TluTake *take;
        const TluOpaque *opaque;
    };
    const TluTensor *tensor;   // of a constant; its data is NULL while its weights are absent
    const TluProgram *program; // of `compute`
    TluSpelling *spelling;     // NULL if the net says all there is to say
    const TluLabel *label;     // NULL unless it was lowered by ezkl's rules
    const TluNode *origin;     // the graph's node; only a front end may use it, to spell it
};

typedef struct TluNet {
    TluArena *arena;
    GPtrArray *nodes; // each after its operands
    GPtrArray *inputs, *outputs;
    GArray *symbols;   // TluNetSymbol
    GArray *hazards;   // TluHazard
    GHashTable *views; // the TluView of each name, if the settings ask; not kept in the artifact
    // What the model's file has beside its nodes and weights, in its own format: opsets, functions,
    // metadata and the declarations of its inputs and outputs.
    const TluTensor *envelope;
    // These are set only in a net that was just lowered, and are not kept in the artifact.
    const GArray *files; // TluMapping: those that its weights may lie in
    GHashTable *hashes;  // see hashes.h
} TluNet;

// Where the size of a symbolic dimension can be read at run time.
typedef struct {
    uint32_t input; // among the net's inputs
    int32_t axis;
    int64_t extent; // at which the net was analysed
} TluNetSymbol;

// One of the plan's risks comes true where an element of `x` lies from `lo` to `hi`.
typedef struct {
    uint32_t risk;
    TluNetNode *x;
    double lo, hi;
} TluHazard;

// A tensor of the model holds (x - zero) * scale + offset, rounded to `precision`.
typedef struct {
    TluNetNode *x;
    const TluField *zero, *scale, *offset;
    TluPrecision precision;
} TluView;

// Under --probes: the input that has a switch for each site, and the output for input k of a site.
#define TLU_SWITCHES "tluforge/tabled"
#define TLU_PROBE "tluforge/site%" G_GINT64_FORMAT "/input%u"

// The net belongs to `arena`.
TluNet *tlu_net_new(TluArena *arena);

// Appends a copy of `node`, with its own copies of the operands and the attributes.
TluNetNode *tlu_net_add(TluNet *net, TluNetNode node);

// For the members of a TluNetNode.
#define TLU_OPERANDS(...)                                                                          \
    .operands = (TluNetNode *[]){__VA_ARGS__},                                                     \
    .operand_count = sizeof((TluNetNode *[]){__VA_ARGS__}) / sizeof(TluNetNode *)
#define TLU_ATTRIBUTES(...)                                                                        \
    .attributes = (const int64_t[]){__VA_ARGS__},                                                  \
    .attribute_count = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static inline TluNetNode *tlu_net_node(const TluNet *net, size_t id) {
    return net->nodes->pdata[id];
}

// NULL if it is omitted.
static inline TluNetNode *tlu_net_operand(const TluNetNode *node, uint32_t number) {
    return number < node->operand_count ? node->operands[number] : NULL;
}

// Whether an input is state, which lasts from one call to the next. Its one attribute is the value
// of every element before the first call.
static inline bool tlu_net_is_state(const TluNetNode *input) {
    return input->attribute_count > 0;
}

// Whether it has just one input that is not state. State comes last.
static inline bool tlu_takes_one_input(const TluNet *net) {
    return net->inputs->len == 1 || (net->inputs->len && tlu_net_is_state(net->inputs->pdata[1]));
}

// Appends a node of float64 that is no part of the model, and only watches the others. It has the
// names of the first operand, and the shape to which they all broadcast.
TluNetNode *tlu_net_watch(TluNet *net, TluProgram program, TluNetNode *const *operands);

// Puts each node after its operands, and drops those that lead to no output, site, assumption,
// hazard or tensor of the model. Nodes get new ids.
void tlu_net_sort(TluNet *net);

// For each node, whether one of the `count` roots depends on it. The caller frees the array.
bool *tlu_net_needed(const TluNet *net, TluNetNode *const *roots, size_t count);

// Names the node in front of `*error`. Returns false.
bool tlu_net_blame(const TluNetNode *node, GError **error);
