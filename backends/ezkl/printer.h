// The state of a printing of the net as a float model that ezkl lowers back to the same integers.
//
// ezkl gives each tensor a scale, and rebases any result above the target. The printer follows
// those scales, so that each of ezkl's rebases is one of the net's. It uses only ops and patterns
// that ezkl's reader, tract, leaves alone.
#pragma once

#include "io/ezkl/circuit.h"
#include "io/onnx/make.h"
#include "src/bounds/bounds.h"

// A tensor of the net, as far as it has been printed.
typedef struct {
    const char *name;          // NULL for a constant, which is printed where it is used
    const TluTensor *constant; // its integers
    TluType type;
    TluShape shape;
    int scale;
    int shift;          // the part of that scale that `name` does not have yet
    TluRange range;     // of the net's integer
    bool is_input;      // nothing has been computed from it yet
    bool is_raised;     // it has that scale only once ezkl raises it to match another operand
    bool is_wide;       // ezkl has already made the rebase that comes next in the net
    bool is_assumed[2]; // the user has narrowed its lower, or upper, bound
} TluPrinted;

typedef struct {
    TluMaker *maker;
    const TluPlan *plan;
    const TluNet *net;
    const TluFixedOptions *fixed;
    int columns;
    TluRange free_range;
    const TluNetNode *node; // that is being printed
    TluPrinted *printed;    // for each earlier node
    Onnx__NodeProto *last;  // the op that was printed last
    const char *zero;       // an integer 0 that tract cannot see to be one, once there is one
    GHashTable *fences;     // for a name, the same tensor behind a fence
    TluEzklSize size;
    GArray *repairs; // TluRemark
    GError *error;   // after the first, printing goes on harmlessly
} TluPrinter;

static inline TluPrinted tlu_print_operand(const TluPrinter *self, uint32_t k) {
    return self->printed[self->node->operands[k]->id];
}

// ops.c: single ops, their constants and their cells.

// Says that the current node cannot be printed. Returns a stand-in for its result.
TluPrinted tlu_print_refuse(TluPrinter *self);

// Notes a change to the current node's part of the model.
void tlu_print_repair(TluPrinter *self, const char *sentence);

void tlu_print_count(TluPrinter *self, TluEzklCells each, double count);

// Prints an op whose result has that shape, and that scale before any rebase.
TluPrinted tlu_print_op(TluPrinter *self, const char *op, const char *const *inputs, size_t count,
                        TluShape shape, int scale);
#define TLU_PRINT_OP(self, op, shape, scale, ...)                                                  \
    tlu_print_op(self, op, (const char *[]){__VA_ARGS__},                                          \
                 sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *), shape, scale)

// Counts the cells of a division of each element, and marks the tensor as rebased.
TluPrinted tlu_print_divided(TluPrinter *self, TluPrinted x);

TluPrinted tlu_print_number(const TluPrinter *self, double integer, int scale);
TluPrinted tlu_print_cast(TluPrinter *self, TluPrinted x, TluType type);

// The name of `x` in floats, for use as an operand of `op`, which has a result of `rank` axes.
const char *tlu_print_floats(TluPrinter *self, TluPrinted x, const char *op, int rank);

// A constant that neither tract nor ezkl sees to be one, with `rank` axes.
TluPrinted tlu_print_hidden(TluPrinter *self, TluPrinted x, int rank);

// A constant as floats, whatever its scale.
const char *tlu_print_reals(TluPrinter *self, const TluTensor *integers, int scale);

// The same tensor, past two Casts through which tract matches no pattern and moves no slice.
TluPrinted tlu_print_fence(TluPrinter *self, TluPrinted x);

// The same tensor plus a 0 of its own, so that tract cannot find it equal to any other.
TluPrinted tlu_print_distinct(TluPrinter *self, TluPrinted x);

// Hides a pending shift, so that an op can work on the same integers below the target scale.
static inline TluPrinted tlu_print_unshifted(TluPrinted x) {
    x.scale -= x.shift;
    x.shift = 0;
    return x;
}

static inline TluPrinted tlu_print_shifted(TluPrinted x, int shift) {
    x.scale += shift;
    x.shift += shift;
    return x;
}

// arithmetic.c: the ops that work element by element.

// For all but a Mul, a constant operand takes the scale of the other.
TluPrinted tlu_print_binary(TluPrinter *self, const char *op, TluPrinted a, TluPrinted b);

// Clamps the integers from below ("Max") or from above ("Min").
TluPrinted tlu_print_limit(TluPrinter *self, const char *op, TluPrinted x, double limit);

// Turns indices that may count from the end into ones that do not.
TluPrinted tlu_print_wrapped(TluPrinter *self, TluPrinted indices, int64_t extent);

TluPrinted tlu_print_booleans(TluPrinter *self, TluPrinted x);
TluPrinted tlu_print_compute(TluPrinter *self);
TluPrinted tlu_print_site(TluPrinter *self);

// moves.c: the ops that only move elements.

TluPrinted tlu_print_reshaped(TluPrinter *self, TluPrinted x, TluShape shape);
TluPrinted tlu_print_transposed(TluPrinter *self, TluPrinted x, const int *perm);
TluPrinted tlu_print_expanded(TluPrinter *self, TluPrinted x, TluShape shape);

// Element i along the axis is element `positions[i]` of x, or `fill` where that is negative.
TluPrinted tlu_print_taken(TluPrinter *self, TluPrinted x, int axis, const GArray *positions,
                           double fill);

// The same tensor, past a Gather through which tract can change no axes.
TluPrinted tlu_print_pinned(TluPrinter *self, TluPrinted x);

TluPrinted tlu_print_layout(TluPrinter *self);
TluPrinted tlu_print_gather(TluPrinter *self);
TluPrinted tlu_print_concat(TluPrinter *self);

// linear.c: products, pools and reductions.

TluPrinted tlu_print_matmul(TluPrinter *self);
TluPrinted tlu_print_convolution(TluPrinter *self);
TluPrinted tlu_print_pool(TluPrinter *self);
TluPrinted tlu_print_reduction(TluPrinter *self);
