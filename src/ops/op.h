// Each op that tluforge knows is a row in one of a few tables. Adding an activation means adding a
// row and its formula to elementwise.c, and nothing else.
#pragma once

#include "src/graph/layout.h"
#include "src/program/builder.h"

typedef enum {
    TLU_OP_ELEMENTWISE, // lowers to primitives
    TLU_OP_LAYOUT,      // moves the elements of its first input
    TLU_OP_CONCAT,
    TLU_OP_LINEAR,    // makes a source from sources: products, sums and pools
    TLU_OP_EXACT,     // integer arithmetic, element by element, that needs no table
    TLU_OP_GENERATOR, // makes a constant
    TLU_OP_OPAQUE,    // is standard, and has no table
    TLU_OP_DIALECT,   // its `infer` splices in the nodes that it means
} TluOpKind;

// Ops that the range analysis or the partition must tell from others of their kind.
typedef enum {
    TLU_ROLE_NONE,
    TLU_ROLE_IDENTITY,
    TLU_ROLE_QUANTIZE,
    TLU_ROLE_DEQUANTIZE,
    TLU_ROLE_CAST,
    TLU_ROLE_ADD,
    TLU_ROLE_SUB,
    TLU_ROLE_WHERE,
    TLU_ROLE_DYNAMIC,
    TLU_ROLE_QOPERATOR,
    TLU_ROLE_CONV,
    TLU_ROLE_CONV_TRANSPOSE,
    TLU_ROLE_GEMM,
    TLU_ROLE_MATMUL,
    TLU_ROLE_SUM, // this and the rest pool over a window or reduce along axes
    TLU_ROLE_MEAN,
    TLU_ROLE_MAX,
    TLU_ROLE_MIN,
    TLU_ROLE_PRODUCT,
} TluRole;

typedef struct {
    TluBuilder *builder;
    const TluNode *node;
    const TluRef *args; // for each input that the node has
    bool is_wide;       // the result will not be rounded to the node's type
} TluLowering;

enum { TLU_VARIADIC = INT32_MAX };

struct TluOp {
    const char *name; // with its domain and a dot in front, unless that is the standard one
    TluOpKind kind;
    uint32_t min_inputs, max_inputs;
    const char *attributes; // all that it may have, as "alpha:f axes:I"; see TluAttributeKind

    // Checks the node and gives its outputs their types and shapes. An error of TLU_UNSUPPORTED
    // refuses the node; any other, the model.
    bool (*infer)(TluGraph *graph, TluNode *node, GError **error);

    // An elementwise op's formula in float64. The caller rounds it to the output's type.
    TluRef (*lower)(const TluLowering *at);
    TluPrimitive primitive; // for rows that share a `lower`
    TluRole role;

    // If not NULL, only the first input may vary, and this reshapes the others to broadcast.
    const TluTensor *(*align)(TluArena *arena, const TluNode *node, const TluTensor *constant);
};

// Each ends with a row that has no name.
extern const TluOp TLU_ELEMENTWISE_OPS[], TLU_QUANTIZER_OPS[], TLU_LAYOUT_OPS[], TLU_LINEAR_OPS[],
    TLU_GENERATOR_OPS[], TLU_OPAQUE_OPS[], TLU_QONNX_OPS[], TLU_QOPERATOR_OPS[];

// ToInteger(x, lo, hi) clamps and then rounds. FromInteger(x, scale, zero) is a DequantizeLinear
// whose constants broadcast. CountReached(x, t...) is how many of the t are at most x.
extern const TluOp TLU_TO_INTEGER, TLU_FROM_INTEGER, TLU_COUNT_REACHED;

// The ops of fixed point, each of which runs its node's program. Enter takes a float to its
// integer.
extern const TluOp TLU_ENTER, TLU_LOOK_UP, TLU_RESCALE, TLU_COMPUTE;

// QONNX's modes, and then -1 or +1 with 0 counted as +1.
typedef enum {
    TLU_HALF_EVEN,
    TLU_CEILING,
    TLU_FLOORED,
    TLU_UP,
    TLU_DOWN,
    TLU_HALF_UP,
    TLU_HALF_DOWN,
    TLU_SIGN
} TluRoundingMode;

// Whether the attribute only annotates the op, and changes nothing.
bool tlu_attribute_is_note(const TluNode *node, const char *name);

// NULL if the op is unknown.
const TluOp *tlu_op_find(const char *domain, const char *op_type);

// Fails unless the node has the inputs and attributes that its row allows.
bool tlu_op_check(const TluNode *node, GError **error);

// Whether the node is understood and of this kind.
bool tlu_node_is(const TluNode *node, TluOpKind kind);

// Whether it is a Conv, ConvTranspose, Gemm or MatMul that is understood.
bool tlu_node_is_product(const TluNode *node);

// Whether it is part of a QOperator node, which computes on integers whatever its parts' types.
bool tlu_node_is_qoperator(const TluNode *node);

// Whether its output is its first input, bit for bit.
bool tlu_node_is_identity(const TluNode *node);

// Whether it turns a real number into an integer.
bool tlu_node_is_quantizer(const TluNode *node);

// The inputs whose elements reach the output are the first this many. The rest say how.
uint32_t tlu_node_data_inputs(const TluNode *node);

// Whether all of those are constant, from input `first` on.
bool tlu_node_is_constant_from(const TluNode *node, uint32_t first);
