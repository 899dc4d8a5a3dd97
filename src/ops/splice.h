// A splice replaces one node, its origin, with simpler nodes that the analysis knows. Each new node
// is inferred as it is added. After a failure the later calls do nothing, so that an expansion need
// not check each of them.
//
// New values are named ORIGIN/OP, with a number if that name is taken. Sites are named after them,
// so the order in which an expansion makes its values, constants included, affects digests.
#pragma once

#include "src/ops/operand.h"

struct TluSplice {
    TluGraph *graph;
    TluNode *origin;
    GError *error;
    unsigned made; // the last number that was appended to a name
};

// Calls `expand`, and makes the value that it returns the node's first output. That value must come
// from the last node added. If it is NULL, the node stays in the graph.
bool tlu_splice_expand(TluGraph *graph, TluNode *node,
                       TluValue *(*expand)(TluSplice *splice, const TluNode *node), GError **error);

// The row of an op that is replaced by a splice.
#define TLU_DIALECT(name, least, most, attributes, ...)                                            \
    { name, TLU_OP_DIALECT, least, most, attributes, .expand = __VA_ARGS__ }

// Records a failure, unless there is one already. Returns NULL.
TluValue *tlu_splice_fail(TluSplice *splice, TluStatus status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
#define tlu_splice_refuse(splice, ...) tlu_splice_fail(splice, TLU_UNSUPPORTED, __VA_ARGS__)

typedef struct {
    const char *op_type; // names a standard op
    const TluOp *op;     // or else this is an internal op
    TluValue *const *inputs;
    uint32_t input_count;
    const TluAttribute *attributes;
    uint32_t attribute_count;
    TluType type;              // of the result, if that is not what the op would give
    const TluProgram *program; // for a stage
    const TluStage *stage;
    const char *label; // names the result in place of the op
    // It is called once the node has been inferred, and may add nodes that are to come before it.
    TluValue *(*prepare)(TluSplice *splice, const TluNode *node);
} TluNodeSpec;

// These fill in the members of a TluNodeSpec.
#define TLU_INPUTS(...)                                                                            \
    .inputs = (TluValue *[]){__VA_ARGS__},                                                         \
    .input_count = sizeof((TluValue *[]){__VA_ARGS__}) / sizeof(TluValue *)
#define TLU_ATTRIBUTE(attribute) .attributes = (TluAttribute[]){attribute}, .attribute_count = 1

// Appends a node, and returns its output. The macros take the members of a spec, or just inputs.
TluValue *tlu_splice_node(TluSplice *splice, TluNodeSpec spec);
#define tlu_splice(splice, ...) tlu_splice_node(splice, (TluNodeSpec){__VA_ARGS__})
#define tlu_splice_op(splice, type, ...) tlu_splice(splice, type, TLU_INPUTS(__VA_ARGS__))

// Each adds a constant. A count is the list of `count` consecutive integers from `first` on.
TluValue *tlu_splice_tensor(TluSplice *splice, const TluTensor *tensor);
TluValue *tlu_splice_number(TluSplice *splice, TluType type, double number);
TluValue *tlu_splice_count(TluSplice *splice, int64_t first, int64_t count);
TluValue *tlu_splice_list(TluSplice *splice, const int64_t *numbers, int count);

// Attributes for a new node.
TluAttribute tlu_splice_int(TluSplice *splice, const char *name, int64_t number);

TluAttribute tlu_splice_ints(TluSplice *splice, const char *name, const int64_t *numbers,
                             int count);

// The same, by way of a constant of the graph, which uses up a name.
TluAttribute tlu_splice_list_attribute(TluSplice *splice, const char *name, const int64_t *numbers,
                                       int count);

// Applies a binary op to `x` and a float32 constant.
TluValue *tlu_splice_with(TluSplice *splice, const char *op_type, TluValue *x, double number);

// Axis `first` of `x`, and with `takes_rest` all the axes after it too.
TluAxes tlu_splice_axes(TluSplice *splice, const TluValue *x, int64_t first, bool takes_rest);

// Applies a reduction that leaves each of `axes` with extent 1.
TluValue *tlu_splice_reduced(TluSplice *splice, const char *op_type, TluValue *x, TluAxes axes);

// Axis k of the result is axis perm[k] of `x`.
TluValue *tlu_splice_transpose(TluSplice *splice, TluValue *x, const int64_t *perm, int rank);

// Swaps the last two axes, which `x` must have.
TluValue *tlu_splice_flip(TluSplice *splice, TluValue *x);

// An extent of -1 stands for all that the others leave.
TluValue *tlu_splice_reshape(TluSplice *splice, TluValue *x, const int64_t *dims, int rank);

// Stands for two arguments: a list of these numbers, and their count.
#define TLU_LIST(...)                                                                              \
    (int64_t[]){__VA_ARGS__}, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

// Moves the channels from the last axis to axis 1, or back.
TluValue *tlu_splice_channels(TluSplice *splice, TluValue *x, bool to_front);

// Folds and returns an input of the origin, which must be a constant or be omitted.
TluValue *tlu_splice_constant(TluSplice *splice, uint32_t input);

// Clamps `x` between two constants and rounds it, to an integer of the narrowest type that fits.
// `holder` is the model's float tensor that stands for this integer in reports.
TluValue *tlu_splice_integer(TluSplice *splice, TluValue *x, TluValue *lo, TluValue *hi,
                             TluRoundingMode mode, const TluValue *holder);

// Computes (integer - zero) * scale in `type`. The constants broadcast, and `zero` may be NULL.
TluValue *tlu_splice_scaled(TluSplice *splice, TluValue *integer, TluValue *scale, TluValue *zero,
                            TluType type);

// Makes `value` the origin's output of this number. It must be a new node's output, and unread.
void tlu_splice_give(TluSplice *splice, uint32_t number, TluValue *value);

// Refuses the op if any of its outputs but the first is used.
void tlu_splice_expect_one_output(TluSplice *splice);
