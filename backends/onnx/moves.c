// The ops that only move elements.
#include "backends/onnx/exporter.h"
#include "src/net/layout.h"

const char *tlu_export_broadcast(TluExporter *self) {
    const TluNetNode *node = self->node;
    TluMaker *maker = self->maker;
    const char *x = tlu_export_operand(self, 0);
    if (tlu_net_operand(node, 1))
        return TLU_MAKE(maker, "Expand", x, TLU_MAKE(maker, "Shape", tlu_export_name(self, 1)));
    if (node->attribute_count)
        return TLU_MAKE(maker, "Expand", x,
                        tlu_make_list(maker, node->attributes, (int)node->attribute_count));
    return tlu_export_expand(self, x, &node->operands[0]->shape);
}

const char *tlu_export_transpose(TluExporter *self) {
    const char *x = tlu_export_name(self, 0);
    return self->node->attribute_count
               ? tlu_make_ints(self->maker, TLU_MAKE_NODE(self->maker, "Transpose", x), "perm",
                               self->node->attributes, (int)self->node->attribute_count)
               : x;
}

static const char *gather(TluExporter *self, const char *positions, int64_t axis) {
    return tlu_make_int(self->maker,
                        TLU_MAKE_NODE(self->maker, "Gather", tlu_export_name(self, 0), positions),
                        "axis", axis);
}

const char *tlu_export_gather(TluExporter *self) {
    return gather(self, tlu_export_name(self, 1), self->node->attributes[0]);
}

// Any take is a Gather, and then a choice between that and the fill.
static const char *take_each(TluExporter *self, int64_t from, int64_t to) {
    TluMaker *maker = self->maker;
    const TluMove *move = tlu_net_layout(maker->arena, self->node)->moves;
    TluShape column = tlu_shape_filled(self->node->shape.rank - move->axis, 1);
    column.dims[0] = to;
    TluTensor *positions = tlu_tensor_new(maker->arena, TLU_INT64, &(TluShape){1, {to}});
    TluTensor *is_taken = tlu_tensor_new(maker->arena, TLU_BOOL, &column);
    for (int64_t i = 0; i < MIN(positions->count, is_taken->count); i++) {
        int64_t origin = tlu_move_origin(move, i, from);
        ((int64_t *)positions->data)[i] = MAX(origin, 0);
        ((bool *)is_taken->data)[i] = origin >= 0;
    }
    const char *x = gather(self, tlu_make_tensor(maker, positions), move->axis);
    return move->border != TLU_BORDER_FILL
               ? x
               : TLU_MAKE(maker, "Where", tlu_make_tensor(maker, is_taken), x,
                          tlu_export_operand(self, 1));
}

// The common takes have ops of their own, which need no list of positions.
const char *tlu_export_take(TluExporter *self) {
    TluMaker *maker = self->maker;
    const TluNetNode *node = self->node, *fill = tlu_net_operand(node, 1);
    const TluTake *take = node->take;
    const char *x = tlu_export_name(self, 0);
    int64_t from = node->operands[0]->shape.dims[take->axis], to = node->shape.dims[take->axis];
    int64_t list[2 * TLU_MAX_RANK] = {0}, end = take->start + to;
    if (tlu_net_operand(node, 2) || take->step != 1)
        return take_each(self, from, to);
    if (take->start == 0 && to == from)
        return x;
    if (take->start >= 0 && end <= from && self->opset >= 10)
        return TLU_MAKE(maker, "Slice", x, tlu_make_list(maker, &take->start, 1),
                        tlu_make_list(maker, &end, 1), tlu_make_list(maker, &take->axis, 1));
    if (take->border == TLU_BORDER_WRAP && take->start == 0 && to % from == 0) {
        TluShape repeats = tlu_shape_filled(node->shape.rank, 1);
        repeats.dims[take->axis] = to / from;
        return TLU_MAKE(maker, "Tile", x, tlu_make_list(maker, repeats.dims, repeats.rank));
    }
    if (!fill || fill->tensor->count != 1 || self->opset < 11)
        return take_each(self, from, to);
    list[take->axis] = -take->start;
    list[node->shape.rank + take->axis] = end - from;
    return TLU_MAKE(maker, "Pad", x, tlu_make_list(maker, list, 2 * node->shape.rank),
                    tlu_make_number(maker, node->type == TLU_INTEGER ? TLU_FLOAT64 : node->type,
                                    tlu_tensor_get(fill->tensor, 0)));
}

// A Concat does not broadcast, so a part that is the same for every sample is repeated.
const char *tlu_export_concat(TluExporter *self) {
    const TluNetNode *node = self->node;
    g_autofree const char **parts = g_new0(const char *, node->operand_count);
    for (uint32_t k = 0; k < node->operand_count; k++)
        parts[k] =
            tlu_export_repeat(self, tlu_export_name(self, k),
                              self->follows[node->operands[k]->id] | ~self->follows[node->id]);
    return tlu_make_int(self->maker,
                        tlu_make_node(self->maker, "Concat", parts, node->operand_count), "axis",
                        node->attributes[0]);
}
