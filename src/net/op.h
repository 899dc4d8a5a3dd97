// The ops of the net. Each is a row that says its shape, its bounds and its evaluation, side
// by side.
#pragma once

#include "src/kernel/blocks.h"
#include "src/net/net.h"
#include "src/net/weights.h"
#include "src/tables/plan.h"

// Every element of a tensor of integers lies between its elements of these two fields. They are
// infinite where nothing bounds it below 2^53.
typedef struct {
    const TluField *lo, *hi;
} TluBounds;

// What an op needs in order to bound one node.
typedef struct {
    TluArena *arena;
    const TluPlan *plan;
    const TluNetNode *node;
    const TluBounds *known; // for each earlier node of integers, but for constants
    bool believes_ranges;   // that the user gave
    TluReaders readers;
} TluBounding;

// An element that lies outside the range that was assumed or proved for it.
typedef struct {
    const TluNetNode *node; // that checks it; NULL if there is no such element
    uint32_t operand;
    int64_t element;
    double value, lo, hi;
} TluOutlier;

// What an op needs in order to compute one node. All shapes are known.
typedef struct {
    TluArena *arena; // is freed after the call
    const TluKernel *kernel;
    const TluNetNode *node;
    const TluTensor *const *operands; // NULL where one is omitted, or its values do not matter
    TluTensor *result;  // the net's integers are stored in any type that holds their bounds
    int64_t first, end; // the elements to make; only an elementwise op may be asked for a part
    TluOutlier outlier; // the op sets it to the first that it finds, and goes on
} TluEvaluating;

typedef struct {
    const char *name;
    const char *variants; // their names, with spaces between; NULL if there are none
    // A letter for each operand, in capitals unless it may be omitted: I is an integer, C a
    // constant, M a tensor in a type of the model, S of the node's own type, and A anything. A last
    // * repeats the letter before it.
    const char *operands;
    const char *attributes; // their names; those after a | repeat, once for each axis
    // Fails unless the attributes make sense. Otherwise gives the shape, as far as it follows from
    // them and from the operands; `*shape` starts as the node's own.
    bool (*shape)(const TluNetNode *node, TluShape *shape, GError **error);
    // For a node of integers. It is NULL if the bounds are those of the first operand.
    bool (*bound)(const TluBounding *at, TluBounds *bounds, GError **error);
    // Fills in the result. It is NULL if src/exec/ has a kernel for the op.
    bool (*evaluate)(TluEvaluating *at, GError **error);
} TluNetOpRow;

const TluNetOpRow *tlu_net_op(TluNetOp op);

extern const TluNetOpRow TLU_INPUT_ROW, TLU_CONSTANT_ROW, TLU_ENTER_ROW, TLU_LEAVE_ROW,
    TLU_ASSUME_ROW, TLU_OPAQUE_ROW, TLU_CONVOLUTION_ROW, TLU_MATMUL_ROW, TLU_POOL_ROW,
    TLU_REDUCE_ROW, TLU_ADD_ROW, TLU_COMPUTE_ROW, TLU_SELECT_ROW, TLU_SITE_ROW, TLU_BROADCAST_ROW,
    TLU_RESHAPE_ROW, TLU_TRANSPOSE_ROW, TLU_TAKE_ROW, TLU_GATHER_ROW, TLU_CONCAT_ROW;

// What an input that is state holds before the first call.
const TluTensor *tlu_initial_state(TluArena *arena, const TluNetNode *input);

// The rest is what the rows share.

// The bounds of an operand. A constant's are its elements, merged along `axes`.
TluBounds tlu_operand_bounds(const TluBounding *at, uint32_t operand, TluAxes axes);

// The elements of a constant operand.
const TluField *tlu_operand_field(TluArena *arena, const TluNetNode *node, uint32_t operand);

// The shape of an op that works element by element: the node's own, if its operands broadcast to
// it.
bool tlu_elementwise_shape(const TluNetNode *node, TluShape *shape, GError **error);

// Whether `part` can broadcast to `whole`, given what is known of each.
bool tlu_shape_may_fit(const TluShape *part, const TluShape *whole);

// Fails, saying that the node's attributes are wrong, unless `is_sound`.
bool tlu_attributes_check(bool is_sound, GError **error);

TluBounds tlu_bounds_between(TluArena *arena, double lo, double hi);

// Combines the lower bounds by `lower`, and the upper ones by `upper`.
TluBounds tlu_bounds_combine(TluArena *arena, TluCombine lower, TluCombine upper, TluBounds a,
                             TluBounds b);

// The bounds of a tensor less a constant one.
TluBounds tlu_bounds_less(TluArena *arena, TluBounds bounds, const TluField *constant);

// One pair of bounds for all the elements along `axes`.
TluBounds tlu_bounds_merge(TluArena *arena, TluBounds bounds, int rank, TluAxes axes);

// The largest magnitude. From TLU_MAX_INTEGER on, that stands for no bound at all.
double tlu_bounds_reach(TluBounds bounds);

// The range over all elements, cut to TLU_MAX_INTEGER.
TluRange tlu_bounds_hull(TluBounds bounds);

// A tensor's own extremes along `axes`.
TluBounds tlu_tensor_bounds(TluArena *arena, const TluTensor *tensor, TluAxes axes);

// The same for a constant of the net, which may be as large as an embedding.
TluBounds tlu_constant_bounds(TluArena *arena, TluReaders readers, const TluNetNode *constant,
                              TluAxes axes);

// Sums `count` elements that lie along `axes`, whether or not the field varies along them.
const TluField *tlu_field_total(TluArena *arena, const TluField *field, TluAxes axes, double count);

// The operands and the result of an op that works element by element.
TluBlocks *tlu_evaluating_blocks(const TluEvaluating *at);

// Fails if the blocks stopped at a misfit.
bool tlu_blocks_check(const TluBlocks *blocks, GError **error);

// Makes `tensor` the result, by broadcasting.
bool tlu_evaluate_as(const TluEvaluating *at, const TluTensor *tensor, GError **error);
