// Every slice, pad and repetition is a Gather, since ezkl has its own ops for only some of them.
#include "backends/ezkl/printer.h"
#include "src/net/layout.h"

// Prints an op that moves the elements of `x`, whatever their type. Its scale, and what is still to
// be done to it, stay as they are.
static TluPrinted moved(TluPrinter *self, const char *op, TluPrinted x, const char *how,
                        TluShape shape) {
    x.name =
        tlu_print_op(self, op, (const char *[]){x.name, how}, 1 + (how != NULL), shape, 0).name;
    x.shape = shape;
    x.is_input = false;
    return x;
}

static TluPrinted with_constant(TluPrinted x, const TluTensor *constant) {
    x.constant = constant;
    x.shape = constant->shape;
    return x;
}

TluPrinted tlu_print_reshaped(TluPrinter *self, TluPrinted x, TluShape shape) {
    if (x.constant)
        return with_constant(x, tlu_tensor_view(self->maker->arena, x.constant, &shape));
    return tlu_shape_equal(&x.shape, &shape)
               ? x
               : moved(self, "Reshape", x, tlu_make_list(self->maker, shape.dims, shape.rank),
                       shape);
}

TluPrinted tlu_print_transposed(TluPrinter *self, TluPrinted x, const int *perm) {
    if (x.constant)
        return with_constant(x, tlu_tensor_transpose(self->maker->arena, x.constant, perm));
    TluShape shape = x.shape, axes = x.shape;
    for (int k = 0; k < shape.rank; k++) {
        shape.dims[k] = x.shape.dims[perm[k]];
        axes.dims[k] = perm[k];
    }
    if (shape.rank < 2)
        return x;
    x = moved(self, "Transpose", x, NULL, shape);
    tlu_make_ints(self->maker, self->last, "perm", axes.dims, axes.rank);
    return x;
}

TluPrinted tlu_print_expanded(TluPrinter *self, TluPrinted x, TluShape shape) {
    if (tlu_shape_count(&x.shape) == tlu_shape_count(&shape))
        return tlu_print_reshaped(self, x, shape);
    if (x.constant)
        return with_constant(x, tlu_tensor_expand(self->maker->arena, x.constant, &shape));
    x = tlu_print_reshaped(self, x, tlu_shape_align(&x.shape, shape.rank));
    return moved(self, "Expand", x, tlu_make_list(self->maker, shape.dims, shape.rank), shape);
}

// tract would split a product that reads a Concat.
static TluPrinted joined(TluPrinter *self, TluPrinted *parts, uint32_t count, int axis, int scale) {
    g_autofree const char **names = g_new(const char *, count);
    TluShape shape = parts->shape;
    shape.dims[axis] = 0;
    uint32_t used = 0;
    for (uint32_t k = 0; k < count; k++) {
        parts[k].scale = scale;
        shape.dims[axis] += parts[k].shape.dims[axis];
        if (parts[k].shape.dims[axis])
            names[used++] = tlu_print_floats(self, parts[k], "Concat", shape.rank);
    }
    TluPrinted y = tlu_print_op(self, "Concat", names, used, shape, scale);
    tlu_make_int(self->maker, self->last, "axis", axis);
    return tlu_print_fence(self, y);
}

// Appends one more place along the axis.
static TluPrinted with_fill(TluPrinter *self, TluPrinted x, int axis, double fill) {
    TluShape end = x.shape;
    end.dims[axis] = 1;
    TluPrinted parts[] = {tlu_print_unshifted(x),
                          tlu_print_expanded(self, tlu_print_number(self, fill, 0), end)};
    return tlu_print_shifted(joined(self, parts, 2, axis, parts->scale), x.shift);
}

static TluPrinted gathered(TluPrinter *self, TluPrinted x, int axis, const TluTensor *places) {
    TluShape shape = x.shape;
    if (places->count == 1) // a slice, which copies the whole of its input
        tlu_print_count(self, (TluEzklCells){1, 0}, (double)tlu_shape_count(&shape));
    shape.dims[axis] = places->count;
    x = moved(self, "Gather", x, tlu_make_tensor(self->maker, places), shape);
    tlu_make_int(self->maker, self->last, "axis", axis);
    return x;
}

// tract takes a Gather of one place for a slice, which it would move up the graph.
TluPrinted tlu_print_taken(TluPrinter *self, TluPrinted x, int axis, const GArray *positions,
                           double fill) {
    TluArena *arena = self->maker->arena;
    int64_t extent = x.shape.dims[axis];
    TluTensor *places = tlu_tensor_new(arena, TLU_INT64, &(TluShape){1, {positions->len}});
    bool fills = false, moves = positions->len != extent;
    for (int64_t i = 0; i < places->count; i++) {
        int64_t at = g_array_index(positions, int64_t, i);
        ((int64_t *)places->data)[i] = at < 0 ? extent : at;
        fills |= at < 0;
        moves |= at != i;
    }
    TluLayout *layout = tlu_layout_new(arena, &x.shape, 1);
    tlu_layout_take(layout, axis, places->count, 0, 0, TLU_BORDER_FILL)->positions = places;
    layout->fill = fill;
    if (!moves || x.constant)
        return moves ? with_constant(x, tlu_layout_apply(arena, layout, x.constant)) : x;
    x = fills ? with_fill(self, x, axis, fill) : places->count == 1 ? tlu_print_fence(self, x) : x;
    return gathered(self, x, axis, places);
}

TluPrinted tlu_print_pinned(TluPrinter *self, TluPrinted x) {
    int axis = 0;
    while (axis < x.shape.rank && x.shape.dims[axis] == 1)
        axis++;
    if (x.constant || axis == x.shape.rank)
        return x;
    TluTensor *places =
        tlu_tensor_new(self->maker->arena, TLU_INT64, &(TluShape){1, {x.shape.dims[axis]}});
    for (int64_t i = 0; i < places->count; i++)
        ((int64_t *)places->data)[i] = i;
    return gathered(self, x, axis, places);
}

TluPrinted tlu_print_layout(TluPrinter *self) {
    const TluNetNode *node = self->node, *fill = tlu_net_operand(node, 1);
    const TluMove *move = tlu_net_layout(self->maker->arena, node)->moves;
    TluPrinted x = tlu_print_operand(self, 0);
    if (node->op != TLU_NET_TAKE)
        return node->op == TLU_NET_RESHAPE ? tlu_print_reshaped(self, x, node->shape)
                                           : tlu_print_transposed(self, x, move->perm);
    if (fill && fill->tensor->count != 1)
        return tlu_print_refuse(self);
    g_autoptr(GArray) positions = g_array_new(false, false, sizeof(int64_t));
    for (int64_t i = 0; i < node->shape.dims[move->axis]; i++)
        g_array_append_vals(positions,
                            &(int64_t){tlu_move_origin(move, i, x.shape.dims[move->axis])}, 1);
    return tlu_print_taken(self, x, move->axis, positions,
                           fill ? tlu_tensor_get(fill->tensor, 0) : 0);
}

// ezkl looks each element up in a table of all the data, beside constants that number its places.
TluPrinted tlu_print_gather(TluPrinter *self) {
    const TluNetNode *node = self->node;
    TluPrinted data = tlu_print_operand(self, 0), indices = tlu_print_operand(self, 1);
    double table = (double)tlu_shape_count(&data.shape),
           count = (double)tlu_shape_count(&node->shape);
    data.scale = data.constant && node->label ? node->label->scale : data.scale;
    indices = tlu_print_wrapped(self, indices, data.shape.dims[node->attributes[0]]);
    const char *name = tlu_print_floats(self, data, "Gather", data.shape.rank);
    TluPrinted y = TLU_PRINT_OP(self, "Gather", node->shape, data.scale, name,
                                tlu_print_cast(self, indices, TLU_INT64).name);
    tlu_make_int(self->maker, self->last, "axis", node->attributes[0]);
    tlu_print_count(self, (TluEzklCells){4, 0}, count);
    self->size.constants += table + count;
    self->size.gathered += table;
    self->size.gathers++;
    return y;
}

TluPrinted tlu_print_concat(TluPrinter *self) {
    const TluNetNode *node = self->node;
    g_autofree TluPrinted *parts = g_new(TluPrinted, node->operand_count);
    for (uint32_t k = 0; k < node->operand_count; k++)
        parts[k] = tlu_print_operand(self, k);
    return joined(self, parts, node->operand_count, (int)node->attributes[0],
                  node->label ? node->label->scale : 0);
}
