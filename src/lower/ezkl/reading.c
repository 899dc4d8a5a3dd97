#include "src/lower/ezkl/reading.h"

#include "src/lower/ezkl/axes.h"
#include "src/lower/ezkl/twins.h"

static const TluNode *as_in_model(const TluNode *node) {
    return node->origin ? node->origin : node;
}

static bool is_op(const TluNode *node, const char *name) {
    return node && node->op && !node->refusal && g_str_equal(node->op->name, name);
}

// tests/heavy holds each of these to ezkl itself, in random graphs.
static bool is_tested(const TluNode *node) {
    return !*node->domain &&
           TLU_IS_ONE_OF(
               node->op_type, "Abs", "Acos", "Acosh", "Add", "And", "ArgMax", "ArgMin", "Asin",
               "Asinh", "Atan", "Atanh", "AveragePool", "BatchNormalization", "Cast", "Ceil",
               "Celu", "Clip", "Concat", "Conv", "ConvTranspose", "Cos", "Cosh", "Div", "Dropout",
               "Elu", "Equal", "Erf", "Exp", "Expand", "Flatten", "Floor", "Gather", "Gemm",
               "GlobalAveragePool", "GlobalMaxPool", "Greater", "GreaterOrEqual", "HardSigmoid",
               "HardSwish", "Identity", "LSTM", "LeakyRelu", "Less", "LessOrEqual", "Log",
               "LogSoftmax", "MatMul", "Max", "MaxPool", "Mean", "Min", "Mul", "Neg", "Not", "Or",
               "PRelu", "Pad", "Pow", "RNN", "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSum",
               "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "ReduceSumSquare", "Relu",
               "Reshape", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Sinh", "Slice", "Softmax",
               "Softplus", "Softsign", "Split", "Sqrt", "Squeeze", "Sub", "Sum", "Tan", "Tanh",
               "ThresholdedRelu", "Transpose", "Unsqueeze", "Where", "Xor");
}

// A constant is the same in tract if no step that makes it depends on a library or on an order.
static bool folds_exactly(const TluNode *node) {
    if (!tlu_type_is_float(node->outputs[0]->type) || node->op->kind != TLU_OP_ELEMENTWISE)
        return node->op->role != TLU_ROLE_SUM && node->op->role != TLU_ROLE_MEAN &&
               node->op->role != TLU_ROLE_PRODUCT;
    return node->input_count <= 2 + (node->op->role == TLU_ROLE_WHERE) &&
           TLU_IS_ONE_OF(node->op->name, "Abs", "Add", "Cast", "Div", "Identity", "Max", "Min",
                         "Mul", "Neg", "Reciprocal", "Relu", "Sqrt", "Sub", "Where");
}

static bool is_plain_window(const TluNode *node, const TluFootprint *window) {
    bool is_plain = tlu_node_attribute(node, "strides") && tlu_node_attribute(node, "pads") &&
                    g_str_equal(tlu_node_text(node, "auto_pad", "NOTSET"), "NOTSET") &&
                    !tlu_node_int(node, "ceil_mode", 0) &&
                    !tlu_node_attribute(node, "output_shape");
    for (int i = 0; i < window->output.rank - 2; i++) {
        const TluSlide *it = &window->sliding.slides[i];
        is_plain &= node->op->role != TLU_ROLE_CONV_TRANSPOSE || MIN(it->input, it->kernel) > 1;
        is_plain &= it->dilation == 1 && MAX(it->padding_before, it->padding_after) < it->kernel;
    }
    return is_plain;
}

static bool has_plain_window(const TluNode *node) {
    bool convolves = tlu_node_is_product(node);
    TluFootprint window;
    if (!tlu_footprint_sliding(node, convolves ? &node->inputs[1]->shape : NULL, &window, NULL))
        return false;
    if (node->op->role == TLU_ROLE_CONV_TRANSPOSE &&
        (window.sliding.groups > 1 || window.output.rank != 4))
        return false;
    return is_plain_window(node, &window);
}

// ezkl pads only with 0, reads no position from the end, and takes no steps. Its Expand lines axes
// up from the front.
static bool has_plain_moves(const TluNode *node) {
    const TluLayout *layout = node->outputs[0]->layout;
    bool is_plain = layout && layout->fill == 0 && tlu_shape_count(&node->outputs[0]->shape) > 0;
    if (is_op(node, "Slice"))
        return is_plain && (!tlu_node_input(node, 4) || tlu_constant_number(node->inputs[4]) == 1);
    if (is_op(node, "Expand"))
        return is_plain && layout->from.rank == node->outputs[0]->shape.rank;
    for (int i = 0; is_plain && i < layout->count; i++) {
        const TluMove *move = &layout->moves[i];
        if (is_op(node, "Pad"))
            is_plain = move->border == TLU_BORDER_FILL && move->start <= 0 &&
                       move->start + move->shape.dims[move->axis] >= layout->from.dims[move->axis];
        for (int64_t k = 0; move->positions && k < move->positions->count; k++)
            is_plain &= tlu_tensor_get(move->positions, k) >= 0;
    }
    return is_plain;
}

static bool has_one_scale(const TluFixedOptions *options) {
    return options->scale == options->target && options->param_scale == options->target;
}

// For a node of the model that was spelt out.
static bool is_spelt_alike(const TluFixer *fixer, const TluNode *whole) {
    if (TLU_IS_ONE_OF(whole->op_type, "LSTM", "RNN")) {
        for (uint32_t k = 1; k < whole->input_count; k++)
            if (whole->inputs[k] && (!whole->inputs[k]->is_constant || k == 4 || k == 7))
                return false;
        return has_one_scale(fixer->options) && !tlu_node_attribute(whole, "activations") &&
               !tlu_node_attribute(whole, "clip") && !tlu_node_int(whole, "layout", 0) &&
               g_str_equal(tlu_node_text(whole, "direction", "forward"), "forward");
    }
    if (g_str_equal(whole->op_type, "LeakyRelu"))
        return has_one_scale(fixer->options) && tlu_node_float(whole, "alpha", 1) > 0;
    if (g_str_equal(whole->op_type, "Celu"))
        return tlu_node_float(whole, "alpha", 1) == 1;
    if (g_str_has_suffix(whole->op_type, "Softmax"))
        return MAX(fixer->options->scale, fixer->options->param_scale) <= fixer->options->target;
    return !g_str_equal(whole->op_type, "AveragePool") &&
           !tlu_node_int(whole, "select_last_index", 0);
}

static bool slides(const TluNode *node) {
    return TLU_IS_ONE_OF(node->op->name, "AveragePool", "Conv", "ConvTranspose", "MaxPool");
}

static bool is_plain(const TluFixer *fixer, const TluNode *node) {
    if (node->origin)
        return is_spelt_alike(fixer, node->origin);
    if (node->op->kind == TLU_OP_LAYOUT)
        return has_plain_moves(node);
    if (is_op(node, "MatMul"))
        return node->outputs[0]->shape.rank > 0;
    return !slides(node) || has_plain_window(node);
}

// tract makes such a convolution a slice with a step, and moves that towards the inputs.
static bool skips_elements(const TluNode *node) {
    TluFootprint window;
    bool skips = false;
    if (is_op(node, "Conv") && tlu_footprint_sliding(node, &node->inputs[1]->shape, &window, NULL))
        for (int i = 0; i < window.output.rank - 2; i++)
            skips |= window.sliding.slides[i].kernel == 1 && window.sliding.slides[i].stride > 1;
    return skips;
}

static bool is_slice(const TluNode *node) {
    return skips_elements(node) || is_op(node, "Slice") || is_op(node, "Split") ||
           (is_op(node, "Gather") && node->inputs[1]->is_constant &&
            tlu_shape_count(&node->inputs[1]->shape) == 1);
}

typedef struct {
    TluEzkl *self;
    // The rest have an element for each value.
    const TluNode **makers; // the last node before it that tract cannot move or drop
    const bool *is_loose;   // tract may change its axes
    bool *may_be_joined;    // tract may find it to be a Concat
    bool *is_reshaped;      // a slice of it may be moved up to a layout op
} Reader;

static const TluNode *maker_of(const Reader *reader, const TluValue *value) {
    return reader->makers[value->id];
}

static bool may_be_square(const Reader *reader, const TluValue *value) {
    const TluNode *node = maker_of(reader, value);
    if (is_op(node, "Pow"))
        return tlu_constant_number(node->inputs[1]) == 2;
    if (!is_op(node, "Mul") || node->inputs[0]->is_constant || node->inputs[1]->is_constant)
        return false;
    const TluNode *a = maker_of(reader, node->inputs[0]), *b = maker_of(reader, node->inputs[1]);
    return a == b || (a && b && a->op == b->op); // tract merges equal nodes
}

static const char *doubt_arithmetic(const Reader *reader, const TluNode *node) {
    for (uint32_t k = 0; k < 2; k++) {
        const TluNode *maker = maker_of(reader, node->inputs[k]);
        int64_t others = tlu_shape_count(&node->inputs[!k]->shape);
        if (is_op(maker, "Conv") && tlu_node_int(maker, "group", 1) == 1 &&
            others == maker->inputs[1]->shape.dims[0])
            return "ezkl may fold it into the convolution before it";
        if (is_op(node, "Mul") && is_op(maker, "ReduceSum") && node->inputs[!k]->is_constant &&
            may_be_square(reader, maker->inputs[0]))
            return "ezkl may take it for part of a mean of squares, which it computes at twice the scale";
    }
    return NULL;
}

static const char *doubt_rewrites(const Reader *reader, const TluNode *node) {
    const TluValue *first = node->inputs[0];
    if (is_op(node, "Add") || is_op(node, "Sub") || is_op(node, "Mul"))
        return doubt_arithmetic(reader, node);
    if (node->op->role == TLU_ROLE_MEAN && !is_op(node, "AveragePool") &&
        may_be_square(reader, first))
        return "ezkl may take it for a mean of squares, which it computes at twice the scale";
    if (slides(node) && reader->is_loose[first->id] &&
        !(is_op(node, "Conv") && tlu_ezkl_is_pointwise(node)))
        return "ezkl may rearrange its axes to cancel the layout ops around it, and then misread them";
    if (skips_elements(node) && reader->is_reshaped[first->id])
        return "ezkl may move its stride up to a layout op, and fail there";
    if (is_op(node, "Reciprocal") && is_op(maker_of(reader, first), "Reciprocal"))
        return "ezkl may cancel it against the reciprocal before it";
    if (tlu_node_is_product(node) &&
        (reader->may_be_joined[first->id] || reader->may_be_joined[node->inputs[1]->id]))
        return "ezkl may split it into a product for each part of its input, and round each";
    return NULL;
}

static bool has_plain_types(const TluNode *node) {
    for (uint32_t k = 0; node->op->role != TLU_ROLE_CAST && k < tlu_node_data_inputs(node); k++) {
        const TluValue *input = node->inputs[k];
        if (input &&
            (input->is_one_hot || (tlu_type_is_float(input->type) && input->type != TLU_FLOAT32)))
            return false;
    }
    return true;
}

static const char *doubt_node(const Reader *reader, const TluNode *node) {
    const TluFixer *fixer = reader->self->fixer;
    if (node->outputs[0]->is_constant)
        return folds_exactly(node) ? NULL : "ezkl computes this constant in its own way";
    if (as_in_model(node)->doubt)
        return as_in_model(node)->doubt;
    if (!is_tested(as_in_model(node)) || !is_plain(fixer, node))
        return tlu_arena_printf(fixer->graph->arena, "what ezkl makes of %s %s is not known here",
                                is_tested(as_in_model(node)) ? "this form of" : "the op",
                                as_in_model(node)->op_type);
    const char *doubt = doubt_rewrites(reader, node);
    return doubt || has_plain_types(node)
               ? doubt
               : "ezkl has been tested only on plain float32, and on integers";
}

// tract moves a slice up through nearly every op, but not through a change of type.
static bool stops_slices(const TluNode *node) {
    return node->op && node->op->role == TLU_ROLE_CAST && !tlu_node_is_identity(node);
}

static bool follows_layout(const Reader *reader, const TluNode *node) {
    if (stops_slices(node) || (is_op(node, "Gather") && !is_slice(node)))
        return false;
    bool follows = tlu_node_is(node, TLU_OP_LAYOUT);
    for (uint32_t k = 0; k < node->input_count; k++)
        follows |= node->inputs[k] && reader->is_reshaped[node->inputs[k]->id];
    return follows;
}

// Slices that overlap are cut into pieces, and joined again.
static void follow(Reader *reader, const TluNode *node) {
    const TluValue *passed = tlu_ezkl_passed_on(node);
    bool is_joined = passed && reader->may_be_joined[passed->id];
    bool may_overlap = passed && is_slice(node) &&
                       reader->self->fixer->groups[passed->id].uses > 1 &&
                       !is_op(maker_of(reader, passed), "Cast");
    is_joined |= !node->origin && (may_overlap || is_op(node, "Concat"));
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i]) {
            reader->makers[node->outputs[i]->id] = passed ? maker_of(reader, passed) : node;
            reader->is_reshaped[node->outputs[i]->id] =
                !node->outputs[i]->is_constant && follows_layout(reader, node);
            reader->may_be_joined[node->outputs[i]->id] =
                is_joined && !node->outputs[i]->is_constant;
        }
}

static void find_sliced(TluEzkl *self) {
    const GPtrArray *nodes = self->fixer->graph->nodes;
    for (guint i = nodes->len; i-- > 0;) {
        const TluNode *node = nodes->pdata[i];
        bool is_sliced = is_slice(node) && !node->origin;
        for (uint32_t k = 0; !stops_slices(node) && k < node->output_count; k++)
            is_sliced |= node->outputs[k] && self->facts[node->outputs[k]->id].is_sliced;
        for (uint32_t k = 0; is_sliced && k < node->input_count; k++)
            if (node->inputs[k])
                self->facts[node->inputs[k]->id].is_sliced = true;
    }
}

void tlu_ezkl_find_doubts(TluEzkl *self) {
    const TluGraph *graph = self->fixer->graph;
    g_autofree const TluNode **makers = g_new0(const TluNode *, graph->values->len);
    g_autofree bool *may_be_joined = g_new0(bool, graph->values->len);
    g_autofree bool *is_loose = tlu_ezkl_find_loose_axes(graph);
    g_autofree bool *is_reshaped = g_new0(bool, graph->values->len);
    Reader reader = {self, makers, is_loose, may_be_joined, is_reshaped};
    for (guint i = 0; i < graph->nodes->len; i++) {
        TluNode *node = graph->nodes->pdata[i];
        if (!node->refusal) // any other is skipped
            node->doubt = doubt_node(&reader, node);
        follow(&reader, node);
    }
    if (graph->outputs->len > 1)
        tlu_ezkl_doubt_twin_outputs(graph);
    find_sliced(self);
}
