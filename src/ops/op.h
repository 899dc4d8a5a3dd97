// Each op that tluforge knows is a row in one of a few tables. Adding an activation means adding a
// row and its formula to elementwise.c, and nothing else.
#pragma once

#include "src/graph/layout.h"
#include "src/program/builder.h"

typedef struct TluSplice TluSplice;

typedef enum {
    TLU_OP_ELEMENTWISE, // lowers to primitives
    TLU_OP_LAYOUT,      // moves the elements of its first input
    TLU_OP_CONCAT,
    TLU_OP_LINEAR,    // a product, a sum or a pool, which gives integers from integers
    TLU_OP_EXACT,     // elementwise integer arithmetic that needs no table
    TLU_OP_GENERATOR, // makes a constant
    TLU_OP_OPAQUE,    // a standard op that has no table
    TLU_OP_DIALECT,   // is replaced by the simpler nodes that its `expand` adds
} TluOpKind;

// Marks the ops that some pass must tell apart from others of the same kind.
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
    TLU_ROLE_SUM, // this and the roles after it are for pools and reductions
    TLU_ROLE_MEAN,
    TLU_ROLE_MAX,
    TLU_ROLE_MIN,
    TLU_ROLE_PRODUCT,
} TluRole;

// Which axes of its first input an opaque op works along.
typedef enum {
    TLU_ALONG_ANY,     // it may work along all of them
    TLU_ALONG_INPUT,   // the one that its second input gives
    TLU_ALONG_FIXED,   // its row's `axis`, and all after it
    TLU_ALONG_AXIS,    // the one that its attribute `axis` gives, or else its row does
    TLU_ALONG_REST,    // that one, and all after it
    TLU_ALONG_SOFTMAX, // that one; but before opset 13 the rest too, by default from axis 1 on
} TluAlong;

typedef struct {
    TluBuilder *builder;
    const TluNode *node;
    const TluRef *args; // one for each input that the node has
    bool is_wide;       // the result will not be rounded to the node's type
} TluLowering;

enum { TLU_VARIADIC = INT32_MAX };

struct TluOp {
    const char *name; // starts with its domain and a dot, unless it is a standard op
    TluOpKind kind;
    uint32_t min_inputs, max_inputs;
    const char *attributes; // those allowed, such as "alpha:f axes:I"; see TluAttributeKind

    // Checks the node and gives its outputs their types and shapes. An error of TLU_UNSUPPORTED
    // skips only this node. Any other error rejects the model.
    bool (*infer)(TluGraph *graph, TluNode *node, GError **error);

    // An elementwise op's formula in float64. The caller rounds it to the output's type.
    TluRef (*lower)(const TluLowering *at);
    TluPrimitive primitive; // for rows that share a `lower`
    TluRole role;

    // If not NULL, only the first input may vary, and this reshapes the others to broadcast.
    const TluTensor *(*align)(TluArena *arena, const TluNode *node, const TluTensor *constant);

    // A dialect op has this in place of `infer`. See tlu_splice_expand.
    TluValue *(*expand)(TluSplice *splice, const TluNode *node);

    // The axes that an opaque op works along.
    TluAlong along;
    int axis;
};

// The attributes that the reductions share, and those that the convolutions and pools share.
#define TLU_REDUCING "axes:I keepdims:i noop_with_empty_axes:i"
#define TLU_SLIDING "auto_pad:s dilations:I kernel_shape:I pads:I strides:I "

// Whether the string equals one of the others, as in TLU_IS_ONE_OF(node->op_type, "Min", "Max").
#define TLU_IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)

#define TLU_TFLITE_DOMAIN "tflite"

// Each ends with a row that has no name.
extern const TluOp TLU_ELEMENTWISE_OPS[], TLU_QUANTIZER_OPS[], TLU_LAYOUT_OPS[], TLU_LINEAR_OPS[],
    TLU_GENERATOR_OPS[], TLU_OPAQUE_OPS[], TLU_QONNX_OPS[], TLU_QOPERATOR_OPS[], TLU_TFLITE_OPS[];

// ToInteger(x, lo, hi) clamps and then rounds. FromInteger(x, scale, zero) is a DequantizeLinear
// whose constants broadcast. CountReached(x, t...) counts the thresholds t that are at most x.
extern const TluOp TLU_TO_INTEGER, TLU_FROM_INTEGER, TLU_COUNT_REACHED;

// The ops of fixed point. Each runs its node's program. Enter quantizes a float tensor.
extern const TluOp TLU_ENTER, TLU_LOOK_UP, TLU_RESCALE, TLU_COMPUTE;

// The stages of an integer kernel; see stage.h.
extern const TluOp TLU_SITE_STAGE, TLU_EXACT_STAGE, TLU_WITHIN;

// Each passes on its first input, under an assumption. Cached(past, fresh): a cache holds numbers
// like those that are being added to it. Length(x, number): each element is that number.
extern const TluOp TLU_CACHED, TLU_LENGTH;

// QuantLib's ops; see rewrites.h.
extern const TluOp TLU_QUANTLIB_ADD, TLU_REQUANT_SHIFT;

// A pool that only sums. It takes the attributes of an AveragePool.
extern const TluOp TLU_SUM_POOL;

// QONNX's rounding modes, and then TLU_SIGN, which gives -1 for a negative number and else +1.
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

// The first row of this name in some tables, or NULL. The list of tables ends with NULL.
const TluOp *tlu_op_among(const TluOp *const *tables, const char *name);

// NULL if the op is unknown.
const TluOp *tlu_op_find(const char *domain, const char *op_type);

// Emits the elementwise op of this name, in any letter case, as a float64 function of `*x`. Fails
// if there is no such op of one input, or if it does not take one of the attributes.
bool tlu_emit_named(TluBuilder *builder, const char *name, TluAttribute *attributes, uint32_t count,
                    TluRef *x, GError **error);

// Appends a node that the model does not have, with one output and no attributes.
TluNode *tlu_node_append(TluGraph *graph, const TluOp *op, const char *name,
                         TluValue *const *inputs, uint32_t count, TluValue *output);

// Fails unless the node has the inputs and attributes that its row allows.
bool tlu_op_check(const TluNode *node, GError **error);

// Whether the node is supported and of this kind.
bool tlu_node_is(const TluNode *node, TluOpKind kind);

// Whether it is a supported Conv, ConvTranspose, Gemm or MatMul.
bool tlu_node_is_product(const TluNode *node);

// Whether it is part of a QOperator node, which computes on integers whatever its parts' types.
bool tlu_node_is_qoperator(const TluNode *node);

// Whether some node is one of TFLite's ops, or part of one.
bool tlu_graph_is_tflite(const TluGraph *graph);

// Whether its output is its first input, bit for bit.
bool tlu_node_is_identity(const TluNode *node);

// Whether it turns a real number into an integer.
bool tlu_node_is_quantizer(const TluNode *node);

// How many of the first inputs are data. The rest are parameters, such as a shape or some axes.
uint32_t tlu_node_data_inputs(const TluNode *node);

// Whether all the data inputs from number `first` on are constant.
bool tlu_node_is_constant_from(const TluNode *node, uint32_t first);
