// Convolutions and matrix products differ only in how their operands' axes line up. So each is
// restated in a frame, where the operands broadcast against each other and some axes are summed.
#include "src/net/product.h"

#include "src/net/op.h"
#include "src/net/sliding.h"

static bool is_convolution(const TluNetNode *node) {
    return node->op == TLU_NET_CONVOLUTION;
}

// A convolution is transposed as a whole, and a matrix product one operand at a time.
static bool is_transposed(const TluNetNode *node, int operand) {
    return is_convolution(node) ? node->variant == TLU_CONVOLVE_TRANSPOSED
                                : node->attributes[operand] != 0;
}

int tlu_product_rank(const TluNetNode *node, int operand) {
    int rank = node->operands[is_convolution(node) ? TLU_RIGHT : operand]->shape.rank;
    return rank >= 0 ? rank : node->variant == TLU_MATMUL_MATRICES ? 2 : TLU_MAX_RANK - 1;
}

double tlu_product_terms(const TluNetNode *node) {
    const TluShape *a = &node->operands[TLU_LEFT]->shape, *b = &node->operands[TLU_RIGHT]->shape;
    if (is_convolution(node))
        return tlu_sliding_taps(node) *
               (double)(is_transposed(node, 0) ? b->dims[0] / node->sliding->groups : b->dims[1]);
    return (double)MAX(a->rank < 0 ? TLU_UNKNOWN : a->dims[a->rank - 1 - is_transposed(node, 0)],
                       b->rank < 0 ? TLU_UNKNOWN
                                   : b->dims[MAX(b->rank - 2, 0) + is_transposed(node, 1)]);
}

static bool check_constants(const TluNetNode *node, const TluShape *shape, GError **error) {
    bool fits = tlu_shape_may_fit(&node->operands[TLU_BIAS]->shape, shape);
    for (int k = TLU_LEFT; k <= TLU_RIGHT; k++)
        fits &=
            tlu_product_rank(node, k) < TLU_MAX_RANK &&
            tlu_shape_may_fit(&node->operands[TLU_LEFT_ZERO + k]->shape, &node->operands[k]->shape);
    return tlu_attributes_check(fits && tlu_product_terms(node) >= 0, error);
}

static bool convolution_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluShape *x = &node->operands[TLU_LEFT]->shape, *w = &node->operands[TLU_RIGHT]->shape;
    if (!tlu_sliding_shape(node, shape, error))
        return false;
    int64_t groups = node->sliding->groups;
    bool fits = w->rank == shape->rank && tlu_shape_count(w) > 0 && w->dims[0] % groups == 0;
    for (int axis = 2; fits && axis < w->rank; axis++)
        fits = w->dims[axis] == node->sliding->slides[axis - 2].kernel;
    int64_t channels[] = {w->dims[0], fits ? w->dims[1] * groups : 0};
    shape->dims[1] = channels[is_transposed(node, 0)];
    fits &= x->rank < 0 || !tlu_extents_disagree(x->dims[1], channels[!is_transposed(node, 0)]);
    return tlu_attributes_check(fits, error) && check_constants(node, shape, error);
}

bool tlu_matmul_shape(TluShape *a, const TluShape *b) {
    TluShape left = *a, stack = *b;
    *a = TLU_UNKNOWN_SHAPE;
    if (left.rank <= 0 || b->rank <= 0)
        return left.rank != 0 && b->rank != 0;
    *a = left;
    a->rank = MAX(left.rank - 2, 0);
    stack.rank = MAX(b->rank - 2, 0);
    if (tlu_extents_disagree(left.dims[left.rank - 1], b->dims[stack.rank]) ||
        !tlu_shape_broadcast(a, &stack))
        return false;
    if (left.rank > 1)
        a->dims[a->rank++] = left.dims[left.rank - 2];
    if (b->rank > 1)
        a->dims[a->rank++] = b->dims[b->rank - 1];
    return true;
}

// The bias of two matrices may be longer than a product whose extent is unknown.
static bool matmul_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    TluShape sides[2];
    bool fits = true;
    for (int k = TLU_LEFT; k <= TLU_RIGHT; k++) {
        sides[k] = node->operands[k]->shape;
        if (node->variant == TLU_MATMUL_MATRICES)
            fits &= tlu_product_rank(node, k) == 2;
        if (is_transposed(node, k) && sides[k].rank == 2)
            sides[k] = (TluShape){2, {sides[k].dims[1], sides[k].dims[0]}};
        fits &= !is_transposed(node, k) || node->variant == TLU_MATMUL_MATRICES;
    }
    fits = fits && tlu_matmul_shape(&sides[0], &sides[1]) &&
           (node->variant != TLU_MATMUL_ONE_HOT || node->operands[TLU_RIGHT]->tensor);
    *shape = sides[0].rank < 0 ? *shape : sides[0];
    return tlu_attributes_check(fits, error) && check_constants(node, shape, error);
}

// The frame of a convolution is the shape of its weights, with the groups split off in front. That
// of a matrix product is [stack..., M, K, N], or [M, N, K] so that transposed weights stay in
// place.
typedef struct {
    TluArena *arena;
    const TluNetNode *node;
    int rank;
    TluAxes summed;
} Frame;

static Frame frame_of(TluArena *arena, const TluNetNode *node) {
    int rank = MAX(MAX(tlu_product_rank(node, TLU_LEFT), tlu_product_rank(node, TLU_RIGHT)), 2) + 1;
    bool flips = is_transposed(node, TLU_RIGHT);
    return (Frame){arena, node, rank,
                   is_convolution(node) ? ~(TLU_AXIS(0) | TLU_AXIS(flips ? 2 : 1))
                                        : TLU_AXIS(rank - (flips ? 1 : 2))};
}

static TluShape with_axis(TluShape shape, int axis, int64_t extent) {
    for (int k = shape.rank++; k > axis; k--)
        shape.dims[k] = shape.dims[k - 1];
    shape.dims[axis] = extent;
    return shape;
}

// Restates an operand, or a field of it, in the frame. A field of a convolution's input must vary
// only along the channels.
static const TluTensor *enter(const Frame *frame, int operand, const TluTensor *tensor) {
    const TluNetNode *node = frame->node;
    tensor = tlu_field_align(frame->arena, tensor, tlu_product_rank(node, operand));
    if (!is_convolution(node) && operand == TLU_LEFT && is_transposed(node, operand))
        tensor = tlu_tensor_transpose(frame->arena, tensor, (const int[]){1, 0});
    TluShape shape = tensor->shape;
    if (is_convolution(node)) {
        int64_t channels = shape.dims[operand ? 0 : 1];
        int64_t groups = channels > 1 ? node->sliding->groups : 1;
        shape = operand ? shape : tlu_shape_filled(shape.rank, 1);
        shape.dims[operand || is_transposed(node, 0) ? 0 : 1] = channels / groups;
        shape = with_axis(shape, 0, groups);
    } else {
        shape = operand && shape.rank == 1 ? with_axis(shape, 1, 1) : shape;
        shape = with_axis(tlu_shape_align(&shape, frame->rank - 1),
                          frame->rank - (operand ? 3 : 1 + is_transposed(node, TLU_RIGHT)), 1);
    }
    return tlu_tensor_view(frame->arena, tensor, &shape);
}

// Restates a field of the frame, which does not vary within a sum, as a field of the result.
static const TluField *leave(const Frame *frame, const TluField *field) {
    const TluNetNode *node = frame->node;
    TluShape shape = tlu_shape_align(&field->shape, frame->rank);
    if (field->count == 1)
        return tlu_field_align(frame->arena, field, 0);
    if (is_convolution(node)) {
        shape.dims[0] = node->sliding->groups;
        shape.dims[is_transposed(node, 0) ? 2 : 1] = node->shape.dims[1] / shape.dims[0];
        field = tlu_tensor_expand(frame->arena, field, &shape);
        shape = tlu_shape_filled(frame->rank - 1, 1);
        shape.dims[1] = node->shape.dims[1];
        return tlu_tensor_view(frame->arena, field, &shape);
    }
    shape = tlu_shape_reduced(&shape, frame->summed, false);
    if (tlu_product_rank(node, TLU_LEFT) == 1)
        shape = tlu_shape_reduced(&shape, TLU_AXIS(shape.rank - 2), false);
    if (tlu_product_rank(node, TLU_RIGHT) == 1)
        shape = tlu_shape_reduced(&shape, TLU_AXIS(shape.rank - 1), false);
    return tlu_tensor_view(frame->arena, field, &shape);
}

// The axes along which an operand's fields must be merged before they enter the frame.
static TluAxes spatial_axes(const TluNetNode *node, int operand) {
    return is_convolution(node) && operand == TLU_LEFT ? ~TLU_AXIS(1) : 0;
}

const TluField *tlu_product_restate(TluArena *arena, const TluNetNode *node, int operand,
                                    const TluField *field) {
    Frame frame = frame_of(arena, node);
    if (tlu_field_axes(field, tlu_product_rank(node, operand)) & spatial_axes(node, operand))
        return NULL;
    field = tlu_tensor_compact(arena, enter(&frame, operand, field));
    return tlu_field_axes(field, frame.rank) & frame.summed ? NULL : leave(&frame, field);
}

// The bounds on an operand less its zero. They are merged along all but the sums and the groups.
static TluBounds enter_bounds(const TluBounding *at, const Frame *frame, int operand) {
    TluArena *arena = at->arena;
    const TluNetNode *node = at->node;
    TluBounds x =
        tlu_bounds_less(arena, tlu_operand_bounds(at, (uint32_t)operand, 0),
                        tlu_operand_field(arena, node, TLU_LEFT_ZERO + (uint32_t)operand));
    if (spatial_axes(node, operand) && tlu_sliding_pads(node))
        x = tlu_bounds_combine(arena, fmin, fmax, x, tlu_bounds_between(arena, 0, 0));
    x = tlu_bounds_merge(arena, x, tlu_product_rank(node, operand), spatial_axes(node, operand));
    x = (TluBounds){enter(frame, operand, x.lo), enter(frame, operand, x.hi)};
    return tlu_bounds_merge(arena, x, frame->rank,
                            ~(frame->summed | (is_convolution(node) ? TLU_AXIS(0) : 0)));
}

typedef struct {
    const TluTensor *tensor;
    const TluField *zero;
    bool is_mapped;
} Weights;

static Weights enter_weights(const Frame *frame, int operand) {
    const TluNetNode *node = frame->node, *weights = node->operands[operand];
    const TluField *zero = tlu_operand_field(frame->arena, node, TLU_LEFT_ZERO + (uint32_t)operand);
    Weights entered = {enter(frame, operand, weights->tensor), enter(frame, operand, zero), false};
    entered.is_mapped = weights->is_mapped && entered.tensor->data == weights->tensor->data;
    return entered;
}

// A convolution's bounds are repeated for each tap, so that a row of its weights is not just 9
// long.
static const TluField *along_rows(const Frame *frame, const TluTensor *weights,
                                  const TluField *field) {
    field = tlu_field_align(frame->arena, field, frame->rank);
    TluShape shape = field->shape;
    for (int axis = 3; axis < frame->rank; axis++)
        shape.dims[axis] = weights->shape.dims[axis];
    return is_convolution(frame->node) && shape.dims[2] > 1
               ? tlu_tensor_expand(frame->arena, field, &shape)
               : field;
}

// Each of the three ways to bound the sums returns the largest magnitude of a term.
static double sum_weighted(const Frame *frame, TluReaders readers, Weights w, TluBounds x,
                           TluBounds *sum) {
    TluArena *arena = frame->arena;
    TluReduction sums = {TLU_SUMS,
                         w.tensor,
                         frame->summed,
                         tlu_field_align(arena, w.zero, frame->rank),
                         {along_rows(frame, w.tensor, x.lo), along_rows(frame, w.tensor, x.hi)}};
    TluField *ends[2];
    double largest = tlu_weights_reduce(arena, readers, &sums, w.is_mapped, ends);
    *sum = (TluBounds){tlu_tensor_compact(arena, ends[0]), tlu_tensor_compact(arena, ends[1])};
    return largest * tlu_bounds_reach(x);
}

static double sum_intervals(const Frame *frame, TluBounds a, TluBounds b, TluBounds *sum) {
    const TluField *ends[] = {a.lo, a.hi, b.lo, b.hi};
    double terms = tlu_product_terms(frame->node);
    for (int corner = 0; corner < 4; corner++) {
        const TluField *product =
            tlu_field_combine(frame->arena, tlu_times, ends[corner / 2], ends[2 + corner % 2]);
        TluBounds term = {product, product};
        *sum = corner ? tlu_bounds_combine(frame->arena, fmin, fmax, *sum, term) : term;
    }
    *sum = (TluBounds){tlu_field_total(frame->arena, sum->lo, frame->summed, terms),
                       tlu_field_total(frame->arena, sum->hi, frame->summed, terms)};
    return tlu_bounds_reach(a) * tlu_bounds_reach(b);
}

// A one-hot operand picks one weight of each sum.
static double sum_picked(const Frame *frame, Weights w, TluBounds *sum) {
    TluArena *arena = frame->arena;
    TluAxes axes = frame->summed & ~tlu_field_axes(w.zero, frame->rank);
    *sum = tlu_bounds_merge(
        arena, tlu_bounds_less(arena, tlu_tensor_bounds(arena, w.tensor, axes), w.zero),
        frame->rank, frame->summed);
    return tlu_bounds_reach(*sum) / tlu_product_terms(frame->node);
}

// The shapes have been compared already, unless one is of unknown rank.
static bool check_terms(TluBounds a, TluBounds b, GError **error) {
    TluShape shape = a.lo->shape;
    return (tlu_shape_broadcast(&shape, &a.hi->shape) &&
            tlu_shape_broadcast(&shape, &b.lo->shape) &&
            tlu_shape_broadcast(&shape, &b.hi->shape)) ||
           tlu_bad_input(error, "its operands disagree in how many terms each sum has");
}

static bool bound_product(const TluBounding *at, TluBounds *bounds, GError **error) {
    const TluNetNode *node = at->node;
    Frame frame = frame_of(at->arena, node);
    int side = node->operands[TLU_RIGHT]->tensor || is_convolution(node) ? TLU_RIGHT : TLU_LEFT;
    TluBounds x = enter_bounds(at, &frame, !side), sum;
    Weights w = node->operands[side]->tensor ? enter_weights(&frame, side) : (Weights){0};
    TluBounds y = w.tensor ? (TluBounds){w.tensor, w.tensor} : enter_bounds(at, &frame, side);
    if (!check_terms(x, y, error))
        return false;
    bool picks = !is_convolution(node) && node->variant == TLU_MATMUL_ONE_HOT;
    double largest = !w.tensor ? sum_intervals(&frame, x, y, &sum)
                     : picks   ? sum_picked(&frame, w, &sum)
                               : sum_weighted(&frame, at->readers, w, x, &sum);
    // Where each term can be 0, no part of a sum is larger than the bound on all of it.
    bool only_grows = !is_convolution(node) && at->plan && at->plan->settings.index.is_exact &&
                      tlu_field_fold(fmax, x.lo) <= 0 && tlu_field_fold(fmin, x.hi) >= 0 &&
                      tlu_bounds_reach(sum) < TLU_MAX_INTEGER / 2;
    if (!only_grows &&
        !(largest * tlu_product_terms(node) < TLU_MAX_INTEGER)) // float64 may have rounded
        sum = tlu_bounds_between(at->arena, -INFINITY, INFINITY);
    *bounds = (TluBounds){leave(&frame, sum.lo), leave(&frame, sum.hi)};
    *bounds = tlu_bounds_combine(at->arena, tlu_plus, tlu_plus, *bounds,
                                 tlu_operand_bounds(at, TLU_BIAS, 0));
    return true;
}

const TluNetOpRow TLU_CONVOLUTION_ROW = {"convolution",     "forward transposed",
                                         "IICCC",           TLU_SLIDING_ATTRIBUTES,
                                         convolution_shape, .bound = bound_product};

const TluNetOpRow TLU_MATMUL_ROW = {"matmul",     "stacked one_hot matrices",
                                    "IICCC",      "transpose_a transpose_b",
                                    matmul_shape, .bound = bound_product};
