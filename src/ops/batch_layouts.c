// The rules that say where each layout op takes a batch axis.
#include "src/ops/tracer.h"

static const char RESHAPES[] = "mixes it with another axis, or fixes its size";

static const TluValue *data_of(const TluTracer *self) {
    return self->node->inputs[0];
}

static TluList list_of(TluTracer *self, const char *attribute, uint32_t input) {
    TluList list = {.count = -1};
    tlu_operand_list(self->graph, self->node, attribute, input, &list, NULL);
    return list;
}

static TluAxisList axes_of(TluTracer *self, uint32_t input) {
    TluAxisList axes = {0};
    tlu_operand_axes(self->graph, self->node, "axes", input, self->shape->rank, &axes, NULL);
    return axes;
}

// Adds factors to an axis along which the data only repeats. Their position in it makes no
// difference, so they are put outermost.
static void spread(TluTracer *self, int axis, TluProduct product) {
    int64_t inner = self->shape->dims[axis];
    for (; product && inner >= 0; product &= product - 1) {
        TluSymbols symbols = self->factors[__builtin_ctzll(product)];
        inner /= tlu_trace_extent(self, symbols);
        tlu_trace_add(self, (TluFreeFactor){symbols, axis, inner}, true);
    }
}

// Gives each axis of the result the factors that `wanted` has for it. They must stay in order, and
// each must have as many elements after it as before.
static void regroup(TluTracer *self, TluProduct *wanted) {
    const TluValue *data = data_of(self);
    const TluShape *from = &data->shape, *to = self->shape;
    int axis = 0;
    for (int i = 0; data->batching && i < data->batching->count; i++) {
        TluFreeFactor factor = data->batching->at[i];
        TluProduct own = tlu_trace_factor(self, factor.symbols);
        while (axis < to->rank && !wanted[axis])
            axis++;
        int64_t below = factor.inner * tlu_shape_span(from, factor.axis + 1, from->rank);
        int64_t after = axis < to->rank ? tlu_shape_span(to, axis + 1, to->rank) : 0;
        if (after <= 0 || below <= 0 || !(wanted[axis] & own) || below % after != 0 ||
            to->dims[axis] % (below / after * tlu_trace_extent(self, factor.symbols)) != 0) {
            tlu_trace_pin(self, factor.symbols, RESHAPES);
            return;
        }
        wanted[axis] &= ~own;
        tlu_trace_add(self, (TluFreeFactor){factor.symbols, axis, below / after}, true);
    }
    for (axis = 0; axis < to->rank; axis++)
        tlu_trace_pin(self, tlu_product_symbols(self, wanted[axis]), RESHAPES);
}

static void reshape_to(TluTracer *self, TluProduct *wanted) {
    self->accounted[0] |= ~TLU_SIZES;
    if (tlu_shape_count(&data_of(self)->shape) >= 0)
        regroup(self, wanted);
    else // with an unknown shape, the analysis gives every element the same bounds
        for (int axis = 0; axis < self->shape->rank; axis++)
            spread(self, axis, wanted[axis]);
}

static void trace_reshape(TluTracer *self) {
    TluList list = list_of(self, NULL, 1);
    TluProduct wanted[TLU_MAX_RANK] = {0}, taken = 0;
    for (int axis = 0; axis < list.count; axis++) {
        bool is_copied = list.at[axis] == 0 && !tlu_node_int(self->node, "allowzero", 0);
        wanted[axis] = is_copied ? tlu_trace_product(self, data_of(self), TLU_AXIS(axis))
                                 : tlu_trace_size(self, self->node->inputs[1], axis);
        taken |= wanted[axis];
    }
    for (int axis = 0; axis < list.count; axis++)
        if (list.at[axis] == -1)
            wanted[axis] = tlu_trace_product(self, data_of(self), TLU_ALL_AXES) & ~taken;
    self->accounted[1] |= TLU_SIZES;
    reshape_to(self, wanted);
}

static void trace_flatten(TluTracer *self) {
    int64_t axis = tlu_node_int(self->node, "axis", 1);
    TluAxes before = TLU_AXIS(axis < 0 ? axis + data_of(self)->shape.rank : axis) - 1;
    reshape_to(self, (TluProduct[TLU_MAX_RANK]){tlu_trace_product(self, data_of(self), before),
                                                tlu_trace_product(self, data_of(self), ~before)});
}

// For an op that leaves alone every axis but those that inference found it to work along.
static void trace_plain(TluTracer *self) {
    tlu_trace_carry_except(self, self->node->axes);
}

static void trace_squeeze(TluTracer *self) {
    trace_plain(self);
    if (list_of(self, "axes", 1).count <= 0) // then it would drop a batch of size 1
        tlu_trace_pin(self, tlu_trace_symbols(data_of(self), TLU_ALL_AXES), RESHAPES);
}

static void trace_unsqueeze(TluTracer *self) {
    TluAxes added = axes_of(self, 1).given;
    for (int axis = 0, from = 0; axis < self->shape->rank; axis++)
        if (!(added & TLU_AXIS(axis)))
            tlu_trace_carry(self, 0, from++, axis);
}

static void trace_transpose(TluTracer *self) {
    for (int axis = 0; axis < self->shape->rank; axis++)
        tlu_trace_carry(self, 0, self->node->outputs[0]->layout->moves->perm[axis], axis);
}

// Exporters also list the axes that they do not cut, ending at the axis's size or at a huge number.
static void trace_slice(TluTracer *self) {
    TluList starts = list_of(self, "starts", 1), ends = list_of(self, "ends", 2),
            strides = list_of(self, NULL, 4);
    TluAxisList axes = axes_of(self, 3);
    TluAxes cut = 0;
    for (int i = 0; i < starts.count; i++) {
        int axis = axes.at[i];
        TluProduct end = tlu_trace_size(self, tlu_node_input(self->node, 2), i);
        bool is_uncut = starts.at[i] == 0 && (strides.count < 0 || strides.at[i] == 1) &&
                        (end ? end == tlu_trace_product(self, data_of(self), TLU_AXIS(axis)) &&
                                   ends.at[i] >= data_of(self)->shape.dims[axis]
                             : ends.at[i] >= INT32_MAX);
        cut |= is_uncut ? 0 : TLU_AXIS(axis);
        tlu_trace_pin(self, is_uncut ? 0 : tlu_product_symbols(self, end), "cuts at its size");
    }
    if (tlu_node_input(self->node, 2))
        self->accounted[2] |= TLU_SIZES;
    tlu_trace_carry_except(self, cut);
}

static void trace_gather(TluTracer *self) {
    int rank = data_of(self)->shape.rank, index_rank = self->node->inputs[1]->shape.rank;
    int along = (int)(tlu_node_int(self->node, "axis", 0) + rank) % rank;
    for (int axis = 0; axis < rank; axis++)
        if (axis != along)
            tlu_trace_carry(self, 0, axis, axis < along ? axis : axis + index_rank - 1);
    for (int axis = 0; axis < index_rank; axis++)
        tlu_trace_carry(self, 1, axis, along + axis);
}

// The result has the shape of the indices, and the analysis gives all its elements the same bounds.
static void trace_gather_elements(TluTracer *self) {
    int along = 0;
    if (tlu_axis(tlu_node_int(self->node, "axis", 0), data_of(self)->shape.rank, &along, NULL))
        self->accounted[0] |= ~(TLU_AXIS(along) | TLU_SIZES);
    for (int axis = 0; axis < self->shape->rank; axis++)
        tlu_trace_carry(self, 1, axis, axis);
}

static void trace_tile(TluTracer *self) {
    tlu_trace_carry_except(self, 0);
    for (int axis = 0; axis < self->shape->rank; axis++) {
        TluProduct repeats = tlu_trace_size(self, self->node->inputs[1], axis);
        if (tlu_trace_symbols(data_of(self), TLU_AXIS(axis)))
            tlu_trace_pin(self, tlu_product_symbols(self, repeats), RESHAPES);
        spread(self, axis, repeats);
    }
    self->accounted[1] |= TLU_SIZES;
}

// If the value is the entire shape of some tensor, returns that tensor. Otherwise returns NULL.
static const TluValue *shape_source(const TluValue *target) {
    const TluNode *node = target->producer;
    bool is_shape = tlu_node_is(node, TLU_OP_GENERATOR) && g_str_equal(node->op_type, "Shape");
    return is_shape && !node->attribute_count ? node->inputs[0] : NULL;
}

void tlu_trace_target(TluTracer *self) {
    uint32_t input = self->node->input_count - 1;
    const TluValue *target = self->node->inputs[input], *like = shape_source(target);
    const TluValue *data = input ? data_of(self) : NULL;
    TluList list = list_of(self, NULL, input);
    for (int axis = 0, rank = self->shape->rank; axis < rank; axis++) {
        int i = axis - rank + list.count, from = data ? axis - rank + data->shape.rank : -1;
        TluProduct wanted = i < 0 ? 0 : tlu_trace_size(self, target, i);
        TluProduct own = from < 0 ? 0 : tlu_trace_product(self, data, TLU_AXIS(from));
        int64_t given = i < 0 ? 1 : list.at[i], extent = from < 0 ? 1 : data->shape.dims[from];
        bool fits = wanted == own ? !own || given == extent
                                  : (!own && extent == 1) || (!wanted && given == 1);
        if (!fits)
            tlu_trace_pin(self, tlu_product_symbols(self, wanted | own), RESHAPES);
        if (own)
            tlu_trace_carry(self, 0, from, axis);
        else if (like && wanted)
            tlu_trace_meet(self, like, i, axis);
        else
            spread(self, axis, wanted);
        self->certain |= tlu_product_symbols(self, wanted);
    }
    self->accounted[input] |= TLU_SIZES;
}

static void trace_resize(TluTracer *self) {
    const TluValue *sizes = tlu_node_input(self->node, 3);
    bool has_sizes = sizes && sizes->tensor && sizes->tensor->count;
    TluAxisList axes = axes_of(self, TLU_NO_INPUT);
    TluAxes resized = has_sizes ? 0 : self->node->axes;
    for (int i = 0; has_sizes && i < sizes->tensor->count; i++) {
        int axis = axes.at[i];
        TluProduct wanted = tlu_trace_size(self, sizes, i);
        bool stays = wanted == tlu_trace_product(self, data_of(self), TLU_AXIS(axis)) &&
                     self->shape->dims[axis] == data_of(self)->shape.dims[axis];
        resized |= stays ? 0 : TLU_AXIS(axis);
        tlu_trace_pin(self, stays ? 0 : tlu_product_symbols(self, wanted), "resizes to it");
    }
    tlu_trace_carry_except(self, resized);
    if (has_sizes)
        self->accounted[3] |= TLU_SIZES;
}

static bool knows_no_extent(const TluShape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] >= 0)
            return false;
    return shape->rank != 0;
}

void tlu_trace_layout(TluTracer *self) {
    static const struct {
        const char *name;
        void (*trace)(TluTracer *self);
    } RULES[] = {
        {"DepthToSpace", trace_plain},  {"Expand", tlu_trace_target},
        {"Flatten", trace_flatten},     {"GatherElements", trace_gather_elements},
        {"Gather", trace_gather},       {"Pad", trace_plain},
        {"Reshape", trace_reshape},     {"Resize", trace_resize},
        {"Slice", trace_slice},         {"SpaceToDepth", trace_plain},
        {"Split", trace_plain},         {"Squeeze", trace_squeeze},
        {"Tile", trace_tile},           {"Transpose", trace_transpose},
        {"Unsqueeze", trace_unsqueeze}, {"Upsample", trace_resize},
    };
    const TluNode *node = self->node;
    if (knows_no_extent(self->shape)) { // the node is exported as it is, with all its operands
        tlu_trace_release(self, 0, ~TLU_SIZES);
        for (uint32_t i = 1; i < node->input_count; i++)
            self->accounted[i] = TLU_ALL_AXES;
        return;
    }
    bool is_inferred = g_str_has_prefix(node->op_type, "Gather") || tlu_operands_are_fixed(node);
    for (size_t i = 0; is_inferred && i < G_N_ELEMENTS(RULES); i++)
        if (g_str_equal(RULES[i].name, node->op_type))
            RULES[i].trace(self);
}
