// Sums and extremes, under a sliding kernel or along whole axes.
#include "src/net/op.h"
#include "src/net/sliding.h"

// `count` elements along `axes` add up. Float64 may round a sum that can come near 2^53.
static TluBounds add_up(TluArena *arena, TluBounds terms, TluAxes axes, double count) {
    if (!(tlu_bounds_reach(terms) * count < TLU_MAX_INTEGER / 2) || count < 0)
        return tlu_bounds_between(arena, -INFINITY, INFINITY);
    return (TluBounds){tlu_field_total(arena, terms.lo, axes, count),
                       tlu_field_total(arena, terms.hi, axes, count)};
}

static bool pool_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluShape *input = &node->operands[0]->shape;
    shape->dims[1] = input->rank > 1 ? input->dims[1] : TLU_UNKNOWN;
    return tlu_sliding_shape(node, shape, error);
}

static bool bound_pool(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    const TluNetNode *node = at->node;
    TluAxes axes = TLU_AXIS(node->shape.rank) - TLU_AXIS(2);
    *bounds = tlu_bounds_merge(at->arena, tlu_operand_bounds(at, 0, 0), node->shape.rank, axes);
    if (node->variant != TLU_REDUCE_SUM)
        return true;
    if (tlu_sliding_pads(node))
        *bounds =
            tlu_bounds_combine(at->arena, fmin, fmax, *bounds, tlu_bounds_between(at->arena, 0, 0));
    *bounds = add_up(at->arena, *bounds, axes, tlu_sliding_taps(node));
    return true;
}

const TluNetOpRow TLU_POOL_ROW = {"pool",     "sum max",          "I", TLU_SLIDING_ATTRIBUTES,
                                  pool_shape, .bound = bound_pool};

// The axes stay, with an extent of 1, if the result has the rank of its operand.
static TluShape reduced_shape(const TluNetNode *node, const TluShape *from) {
    bool keeps_axes = node->shape.rank == from->rank;
    return tlu_shape_reduced(from, (TluAxes)node->attributes[0], keeps_axes);
}

static double reduced_count(const TluNetNode *node) {
    TluShape covered =
        tlu_shape_reduced(&node->operands[0]->shape, ~(TluAxes)node->attributes[0], false);
    return (double)tlu_shape_count(&covered);
}

static bool reduce_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluShape *input = &node->operands[0]->shape;
    *shape = reduced_shape(node, input);
    return tlu_attributes_check(input->rank >= 0 && !(node->attributes[0] >> input->rank) &&
                                    reduced_count(node) != 0,
                                error);
}

static const TluField *restate(TluArena *arena, const TluNetNode *node, const TluField *field) {
    TluShape all = tlu_shape_align(&field->shape, node->operands[0]->shape.rank);
    TluShape shape = reduced_shape(node, &all);
    return tlu_tensor_view(arena, field, &shape);
}

static bool bound_reduce(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    const TluNetNode *node = at->node;
    TluAxes axes = (TluAxes)node->attributes[0];
    bool sums = node->variant == TLU_REDUCE_SUM;
    TluBounds x = tlu_bounds_merge(at->arena, tlu_operand_bounds(at, 0, 0),
                                   node->operands[0]->shape.rank, sums ? 0 : axes);
    x = sums ? add_up(at->arena, x, axes, reduced_count(node)) : x;
    *bounds = (TluBounds){restate(at->arena, node, x.lo), restate(at->arena, node, x.hi)};
    return true;
}

static bool evaluate_reduce(TluEvaluating *at, GError **error) {
    static const TluCombine COMBINE[] = {tlu_plus, fmax, fmin};
    const TluNetNode *node = at->node;
    TluField *x = tlu_tensor_new(at->arena, TLU_FLOAT64, &at->operands[0]->shape);
    tlu_tensor_read(at->operands[0], 0, 1, x->count, x->data);
    const TluField *result =
        tlu_field_reduce(at->arena, COMBINE[node->variant], x, (TluAxes)node->attributes[0]);
    return tlu_evaluate_as(at, restate(at->arena, node, result), error);
}

const TluNetOpRow TLU_REDUCE_ROW = {"reduce",     "sum max min",  "I", "axes", reduce_shape,
                                    bound_reduce, evaluate_reduce};
