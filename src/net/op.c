#include "src/net/op.h"

#include "src/graph/walk.h"

const TluNetOpRow *tlu_net_op(TluNetOp op) {
    static const TluNetOpRow *const ROWS[TLU_NET_OPS] = {
        &TLU_INPUT_ROW,     &TLU_CONSTANT_ROW, &TLU_ENTER_ROW,       &TLU_LEAVE_ROW,
        &TLU_ASSUME_ROW,    &TLU_OPAQUE_ROW,   &TLU_CONVOLUTION_ROW, &TLU_MATMUL_ROW,
        &TLU_POOL_ROW,      &TLU_REDUCE_ROW,   &TLU_ADD_ROW,         &TLU_COMPUTE_ROW,
        &TLU_SELECT_ROW,    &TLU_SITE_ROW,     &TLU_BROADCAST_ROW,   &TLU_RESHAPE_ROW,
        &TLU_TRANSPOSE_ROW, &TLU_TAKE_ROW,     &TLU_GATHER_ROW,      &TLU_CONCAT_ROW,
    };
    return ROWS[op];
}

TluBounds tlu_operand_bounds(const TluBounding *at, uint32_t operand, TluAxes axes) {
    const TluNetNode *node = at->node->operands[operand];
    return node->op == TLU_NET_CONSTANT ? tlu_constant_bounds(at->arena, at->readers, node, axes)
                                        : at->known[node->id];
}

const TluField *tlu_operand_field(TluArena *arena, const TluNetNode *node, uint32_t operand) {
    return tlu_field_from_tensor(arena, node->operands[operand]->tensor);
}

bool tlu_shape_may_fit(const TluShape *part, const TluShape *whole) {
    TluShape known = *part;
    for (int axis = 0; axis < known.rank; axis++) {
        int own = axis + whole->rank - known.rank;
        if (known.dims[axis] < 0 || whole->rank < 0 || (own >= 0 && whole->dims[own] < 0))
            known.dims[axis] = 1;
    }
    return tlu_shape_fits(&known, whole);
}

bool tlu_elementwise_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    for (uint32_t k = 0; k < node->operand_count; k++)
        if (node->operands[k] && !tlu_shape_may_fit(&node->operands[k]->shape, shape))
            return tlu_bad_input(error, "operand %u, of shape %s, does not broadcast to %s", k,
                                 tlu_shape_text(&node->operands[k]->shape).text,
                                 tlu_shape_text(shape).text);
    return true;
}

bool tlu_attributes_check(bool is_sound, GError **error) {
    return is_sound || tlu_bad_input(error, "its attributes do not fit its operands");
}

TluBounds tlu_bounds_between(TluArena *arena, double lo, double hi) {
    return (TluBounds){tlu_field_scalar(arena, lo), tlu_field_scalar(arena, hi)};
}

TluBounds tlu_bounds_combine(TluArena *arena, TluCombine lower, TluCombine upper, TluBounds a,
                             TluBounds b) {
    return (TluBounds){tlu_field_combine(arena, lower, a.lo, b.lo),
                       tlu_field_combine(arena, upper, a.hi, b.hi)};
}

TluBounds tlu_bounds_less(TluArena *arena, TluBounds bounds, const TluField *constant) {
    return tlu_bounds_combine(arena, tlu_minus, tlu_minus, bounds, (TluBounds){constant, constant});
}

TluBounds tlu_bounds_merge(TluArena *arena, TluBounds bounds, int rank, TluAxes axes) {
    return (TluBounds){
        tlu_field_reduce(arena, fmin, tlu_field_align(arena, bounds.lo, rank), axes),
        tlu_field_reduce(arena, fmax, tlu_field_align(arena, bounds.hi, rank), axes)};
}

double tlu_bounds_reach(TluBounds bounds) {
    return fmax(-tlu_field_fold(fmin, bounds.lo), tlu_field_fold(fmax, bounds.hi));
}

TluRange tlu_bounds_hull(TluBounds bounds) {
    double lo = tlu_field_fold(fmin, bounds.lo), hi = tlu_field_fold(fmax, bounds.hi);
    return (TluRange){(int64_t)CLAMP(lo, -TLU_MAX_INTEGER, TLU_MAX_INTEGER),
                      (int64_t)CLAMP(hi, -TLU_MAX_INTEGER, TLU_MAX_INTEGER)};
}

// Reads the tensor in place, since an embedding as doubles would be eight times its size.
TluBounds tlu_constant_bounds(TluArena *arena, TluReaders readers, const TluNetNode *constant,
                              TluAxes axes) {
    TluReduction extremes = {TLU_EXTREMES, constant->tensor, .axes = axes};
    TluField *ends[2];
    tlu_weights_reduce(arena, readers, &extremes, constant->is_mapped, ends);
    if (constant->tensor->count == 0 || !tlu_arena_check(arena, NULL))
        return tlu_bounds_between(arena, 0, 0);
    return (TluBounds){tlu_tensor_compact(arena, ends[0]), tlu_tensor_compact(arena, ends[1])};
}

TluBounds tlu_tensor_bounds(TluArena *arena, const TluTensor *tensor, TluAxes axes) {
    return tlu_constant_bounds(arena, (TluReaders){0}, &(TluNetNode){.tensor = tensor}, axes);
}

const TluField *tlu_field_total(TluArena *arena, const TluField *field, TluAxes axes,
                                double count) {
    for (int axis = 0; axis < field->shape.rank; axis++)
        count /= axes & TLU_AXIS(axis) ? (double)field->shape.dims[axis] : 1;
    return tlu_field_combine(arena, tlu_times, tlu_field_reduce(arena, tlu_plus, field, axes),
                             tlu_field_scalar(arena, count));
}

TluBlocks *tlu_evaluating_blocks(const TluEvaluating *at) {
    return tlu_blocks_new(at->arena, at->operands, at->node->operand_count, at->result, at->first,
                          at->end);
}

bool tlu_blocks_check(const TluBlocks *blocks, GError **error) {
    return !blocks->has_misfit ||
           tlu_bad_input(error, "one of its values is undefined, or too large for %s",
                         tlu_type_name(blocks->result->type));
}

bool tlu_evaluate_as(const TluEvaluating *at, const TluTensor *tensor, GError **error) {
    if (tensor->count == at->result->count && tensor->type == at->result->type) {
        tlu_tensor_copy(at->result, 0, tensor, 0, tensor->count);
        return true;
    }
    TluBlocks *it = tlu_blocks_new(at->arena, &tensor, 1, at->result, 0, at->result->count);
    for (it->out = it->in[0]; tlu_blocks_next(it);)
        continue;
    return tlu_blocks_check(it, error);
}
