#include "src/lower/moves.h"

#include "src/lower/opaque.h"
#include "src/ops/fold.h"

static bool is_gather(const TluValue *moved) {
    return g_str_equal(moved->producer->op->name, "Gather") &&
           !moved->producer->inputs[1]->is_constant && moved->layout->count == 2;
}

bool tlu_moves_are_known(const TluValue *moved) {
    const TluLayout *layout = moved->layout;
    bool are_known = true;
    for (int i = is_gather(moved); i < layout->count; i++) {
        const TluMove *move = &layout->moves[i];
        const TluShape *from = i ? &move[-1].shape : &layout->from;
        are_known &= move->kind < TLU_MOVE_TAKE ||
                     (move->kind == TLU_MOVE_TAKE &&
                      (from->dims[move->axis] || move->border == TLU_BORDER_FILL)) ||
                     (move->kind == TLU_MOVE_ANY && move->positions && from->dims[move->axis] > 0);
    }
    return are_known;
}

// The batch axes after a move that is not an op's last. Such a reshape either splits the later axes
// of an image, to be transposed, or adds leading ones. Other such moves leave the batch in place.
static const TluBatching *batching_after(TluArena *arena, const TluNetNode *x,
                                         const TluMove *move) {
    if (!x->batching || move->kind != TLU_MOVE_RESHAPE || move[1].kind == TLU_MOVE_TRANSPOSE)
        return x->batching;
    TluBatching *shifted = tlu_arena_copy(arena, x->batching, 1, sizeof *shifted);
    for (int i = 0; i < shifted->count; i++)
        shifted->at[i].axis += move->shape.rank - x->shape.rank;
    return shifted;
}

static TluNetNode *emit_take(const TluEmitter *emitter, TluNetNode node, TluNetNode *x,
                             const TluMove *move, const TluField *fill) {
    int64_t last = move->start + (move->shape.dims[move->axis] - 1) * move->step;
    bool fills = move->border == TLU_BORDER_FILL && fill &&
                 (move->start < 0 || last >= x->shape.dims[move->axis]);
    TluNetNode *operands[] = {x, NULL, NULL};
    if (fills && x->type != TLU_INTEGER) {
        TluTensor *typed = tlu_tensor_new(emitter->arena, x->type, &TLU_SCALAR_SHAPE);
        tlu_tensor_write(typed, 0, 1, fill->data);
        fill = typed;
    }
    if (fills)
        operands[1] = tlu_emit_constant(emitter, x->type, fill);
    if (move->positions)
        operands[2] = tlu_emit_constant(emitter, move->positions->type, move->positions);
    node.op = TLU_NET_TAKE;
    return TLU_EMIT(emitter, node, .variant = move->kind == TLU_MOVE_ANY, .operands = operands,
                    .operand_count = move->positions ? 3 : 1 + fills,
                    TLU_ATTRIBUTES(move->axis, move->start, move->step,
                                   fills ? TLU_BORDER_FILL : MAX(move->border, TLU_BORDER_EDGE)));
}

static TluNetNode *emit_move(const TluEmitter *emitter, TluNetNode node, TluNetNode *x,
                             const TluMove *move, const TluField *fill) {
    int64_t perm[TLU_MAX_RANK];
    for (int axis = 0; axis < move->shape.rank; axis++)
        perm[axis] = move->perm[axis];
    if (move->kind >= TLU_MOVE_TAKE)
        return emit_take(emitter, node, x, move, fill);
    node.op = move->kind == TLU_MOVE_RESHAPE ? TLU_NET_RESHAPE : TLU_NET_TRANSPOSE;
    return TLU_EMIT(emitter, node, TLU_OPERANDS(x), .attributes = perm,
                    .attribute_count = node.op == TLU_NET_RESHAPE ? 0 : (uint32_t)move->shape.rank);
}

// The node without its own value to fill with, so that it fills with 0.
static const TluNode *filling_with_zero(TluArena *arena, const TluNode *pad) {
    TluNode *copy = tlu_arena_copy(arena, pad, 1, sizeof *pad);
    copy->message = NULL;
    copy->inputs = tlu_arena_copy(arena, pad->inputs, pad->input_count, sizeof(TluValue *));
    copy->attributes = tlu_new(arena, TluAttribute, pad->attribute_count);
    copy->attribute_count = 0;
    for (uint32_t i = 0; i < pad->attribute_count; i++)
        if (!g_str_equal(pad->attributes[i].name, "value"))
            copy->attributes[copy->attribute_count++] = pad->attributes[i];
    if (pad->input_count > 2)
        copy->inputs[2] = NULL;
    return copy;
}

// The integers leave the net, less what is to be filled with, and enter it again. Float64 holds
// them all, but runtimes have no Resize for it.
static TluNetNode *move_outside(const TluEmitter *emitter, const TluValue *moved, TluNetNode *x,
                                const TluField *fill) {
    TluArena *arena = emitter->arena;
    const TluLayout *layout = moved->layout;
    const TluNode *node = moved->producer;
    TluAxes merged =
        layout->moves->kind == TLU_MOVE_ANY ? TLU_AXIS(layout->moves->axis) : TLU_ALL_AXES;
    TluBounds bounds = tlu_emitted_bounds(emitter, x, merged);
    bounds = (TluBounds){tlu_layout_push(arena, layout, bounds.lo, fmin),
                         tlu_layout_push(arena, layout, bounds.hi, fmax)};
    if (fill)
        bounds = tlu_bounds_less(
            arena, tlu_bounds_combine(arena, fmin, fmax, bounds, (TluBounds){fill, fill}), fill);
    bool resizes = g_str_equal(node->op_type, "Resize") || g_str_equal(node->op_type, "Upsample");
    TluNetNode left = tlu_node_like(node->inputs[0], TLU_NET_LEAVE);
    left.type = resizes && tlu_bounds_reach(bounds) <= INT32_MAX ? TLU_INT32 : TLU_FLOAT64;
    TluNetNode *zero = fill ? tlu_emit_constant(emitter, TLU_INTEGER, fill) : emitter->zero;
    x = TLU_EMIT(emitter, left, TLU_OPERANDS(x, zero, emitter->unit, emitter->zero));
    node = g_str_equal(node->op_type, "Pad") ? filling_with_zero(arena, node) : node;
    x = tlu_emit_result(emitter, tlu_emit_opaque(emitter, node, x), moved, left.type);
    x = tlu_emit_enter(emitter, x, bounds);
    return fill ? tlu_emit_offset(emitter, x, TLU_ADD_PLUS, fill) : x;
}

TluNetNode *tlu_emit_moves(const TluEmitter *emitter, const TluValue *moved, TluNetNode *x,
                           const TluField *const *fills) {
    const TluLayout *layout = moved->layout;
    TluValue *const *inputs = moved->producer->inputs;
    TluNetNode last = tlu_node_like(moved, TLU_NET_GATHER);
    x = tlu_emit_fit(emitter, x, inputs[0]);
    last.type = x->type;
    if (!tlu_moves_are_known(moved))
        return move_outside(emitter, moved, x, layout->fills ? fills[layout->count - 1] : NULL);
    if (is_gather(moved))
        return TLU_EMIT(emitter, last, TLU_OPERANDS(x, tlu_emit_tensor(emitter, inputs[1])),
                        TLU_ATTRIBUTES(layout->moves->axis));
    for (int i = 0; i < layout->count; i++) {
        TluNetNode node = last;
        if (i + 1 < layout->count) {
            node.shape = layout->moves[i].shape;
            node.batching = batching_after(emitter->arena, x, &layout->moves[i]);
        }
        x = emit_move(emitter, node, x, &layout->moves[i], layout->fills ? fills[i] : NULL);
    }
    return x;
}

TluNetNode *tlu_emit_moves_filling(const TluEmitter *emitter, const TluValue *moved, TluNetNode *x,
                                   const TluField *fill) {
    const TluField *fills[TLU_MAX_MOVES];
    for (int i = 0; i < TLU_MAX_MOVES; i++)
        fills[i] = fill;
    return tlu_emit_moves(emitter, moved, x, fills);
}

static bool is_cached(const TluValue *value) {
    return value->producer && value->producer->op == &TLU_CACHED;
}

TluNetNode *tlu_emit_concat(const TluEmitter *emitter, const TluNode *concat, TluNetNode **parts) {
    TluNetNode node = tlu_node_like(concat->outputs[0], TLU_NET_CONCAT);
    node.type = parts[0]->type;
    TluNetNode *x = TLU_EMIT(emitter, node, .operands = parts, .operand_count = concat->input_count,
                             TLU_ATTRIBUTES(tlu_concat_axis(concat)));
    // A class token or a cache gives some positions other bounds than the rest.
    for (uint32_t k = 0; k < concat->input_count; k++)
        if (concat->inputs[k]->is_constant || is_cached(concat->inputs[k]))
            return tlu_emit_merged(emitter, x);
    return x;
}
