#include "backends/onnx/exporter.h"

static const TluNetSymbol *first_symbol(const TluExporter *self, TluSymbols symbols) {
    return &g_array_index(self->net->symbols, TluNetSymbol, __builtin_ctzll(symbols));
}

// The factor at run time, followed by a 1. Broadcasting takes the greatest of several symbols.
static const char *size_and_one(TluExporter *self, TluSymbols symbols) {
    TluMaker *maker = self->maker;
    const char *column = tlu_make_number(maker, TLU_FLOAT32, 0),
               *one = tlu_make_list(maker, (int64_t[]){1}, 1);
    for (; symbols; symbols &= symbols - 1) {
        const TluNetSymbol *symbol = first_symbol(self, symbols);
        const TluNetNode *input = self->net->inputs->pdata[symbol->input];
        const char *size = TLU_MAKE(maker, "Gather", TLU_MAKE(maker, "Shape", input->name),
                                    tlu_make_list(maker, (int64_t[]){symbol->axis}, 1));
        column =
            TLU_MAKE(maker, "Expand", column,
                     tlu_make_int(maker, TLU_MAKE_NODE(maker, "Concat", size, one), "axis", 0));
    }
    return TLU_MAKE(maker, "Shape", column);
}

// The multiples of `step` below `end`, along the first of three axes.
static const char *multiples(TluExporter *self, int64_t step, int64_t end) {
    TluTensor *numbers =
        tlu_tensor_new(self->maker->arena, TLU_INT64, &(TluShape){3, {end / MAX(step, 1), 1, 1}});
    for (int64_t i = 0; i < numbers->count; i++)
        ((int64_t *)numbers->data)[i] = i * step;
    return tlu_make_tensor(self->maker, numbers);
}

// Takes the first sample's elements along the axis once for each sample. The positions to take are
// built up from the axis's innermost factor to its outermost.
static const char *repeat_axis(TluExporter *self, const char *x, int axis, TluSymbols follows) {
    TluMaker *maker = self->maker;
    const TluBatching *batching = self->node->batching;
    const char *positions = NULL;
    int64_t step = 1;
    for (int i = batching->count; i-- > 0;) {
        TluFreeFactor factor = batching->at[i];
        if (factor.axis != axis || factor.symbols & follows)
            continue;
        const char *inner = multiples(self, step, factor.inner);
        inner =
            TLU_MAKE(maker, "Reshape", positions ? TLU_MAKE(maker, "Add", inner, positions) : inner,
                     tlu_make_list(maker, (int64_t[]){1, -1}, 2));
        positions = TLU_MAKE(maker, "Expand", inner, size_and_one(self, factor.symbols));
        step = factor.inner * first_symbol(self, factor.symbols)->extent;
    }
    if (!positions)
        return x;
    positions =
        TLU_MAKE(maker, "Add", multiples(self, step, self->node->shape.dims[axis]), positions);
    positions = TLU_MAKE(maker, "Reshape", positions, tlu_make_list(maker, (int64_t[]){-1}, 1));
    return tlu_make_int(maker, TLU_MAKE_NODE(maker, "Gather", x, positions), "axis",
                        axis - self->node->shape.rank);
}

const char *tlu_export_repeat(TluExporter *self, const char *x, TluSymbols follows) {
    for (int axis = 0; self->node->batching && axis < self->node->shape.rank; axis++)
        x = repeat_axis(self, x, axis, follows);
    return x;
}

const char *tlu_export_align(TluExporter *self, const char *x, const TluShape *shape,
                             TluSymbols follows) {
    TluShape aligned = tlu_shape_align(shape, self->node->shape.rank);
    for (int axis = 0; self->node->batching && axis < aligned.rank; axis++)
        x = aligned.dims[axis] == 1
                ? x
                : repeat_axis(self, x, axis, follows | ~self->follows[self->node->id]);
    return x;
}

// A field of a tensor of unknown rank has as many axes as any tensor could, and must not add them.
const char *tlu_export_constant(TluExporter *self, const TluTensor *tensor) {
    TluShape shape = tensor->shape;
    while (self->node->shape.rank < 0 && shape.rank > 0 && shape.dims[0] == 1)
        shape = tlu_shape_align(&shape, shape.rank - 1);
    const char *x =
        tlu_make_tensor(self->maker, tlu_tensor_view(self->maker->arena, tensor, &shape));
    return tlu_export_align(self, x, &shape, 0);
}

const char *tlu_export_operand(TluExporter *self, uint32_t number) {
    const TluNetNode *operand = tlu_net_operand(self->node, number);
    if (!operand)
        return "";
    if (operand->type == TLU_INTEGER && operand->tensor && !*operand->name)
        return tlu_export_constant(self, tlu_operand_field(self->maker->arena, self->node, number));
    return tlu_export_align(self, self->names[operand->id], &operand->shape,
                            self->follows[operand->id]);
}

const char *tlu_export_expand(TluExporter *self, const char *x, const TluShape *from) {
    TluMaker *maker = self->maker;
    const TluShape *to = &self->node->shape;
    if (from->rank < 0 || to->rank < 0 || tlu_shape_equal(from, to))
        return x;
    TluShape growth = tlu_shape_align(from, to->rank);
    for (int axis = 0; axis < to->rank; axis++)
        growth.dims[axis] = growth.dims[axis] == 1 && to->dims[axis] >= 0 ? to->dims[axis] : 1;
    return TLU_MAKE(maker, "Expand", x, tlu_make_list(maker, growth.dims, growth.rank));
}

// An extent that follows one batch axis is left for the runtime to work out.
const char *tlu_export_reshape(TluExporter *self) {
    TluMaker *maker = self->maker;
    const TluBatching *batching = self->node->batching;
    TluShape shape = self->node->shape;
    const char *multipliers = NULL;
    int open_axis = -1;
    for (int i = 0; batching && i < batching->count; i++) {
        TluFreeFactor factor = batching->at[i];
        if (!(factor.symbols & self->follows[self->node->operands[0]->id]))
            continue;
        open_axis = open_axis < 0 ? factor.axis : open_axis;
        if (factor.axis == open_axis)
            continue;
        TluShape picks = tlu_shape_filled(shape.rank, 1);
        picks.dims[factor.axis] = 0;
        shape.dims[factor.axis] /= MAX(first_symbol(self, factor.symbols)->extent, 1);
        const char *own = TLU_MAKE(maker, "Gather", size_and_one(self, factor.symbols),
                                   tlu_make_list(maker, picks.dims, picks.rank));
        multipliers = multipliers ? TLU_MAKE(maker, "Mul", multipliers, own) : own;
    }
    if (open_axis >= 0)
        shape.dims[open_axis] = -1;
    const char *dims = tlu_make_list(maker, shape.dims, shape.rank);
    Onnx__NodeProto *reshape =
        TLU_MAKE_NODE(maker, "Reshape", tlu_export_name(self, 0),
                      multipliers ? TLU_MAKE(maker, "Mul", dims, multipliers) : dims);
    return tlu_shape_count(&shape) == 0 && self->opset >= 14
               ? tlu_make_int(maker, reshape, "allowzero", 1)
               : reshape->output[0];
}
