// The ops at the boundary of the integers: inputs, constants, the ways in and out, assumptions, and
// what the net does not spell out.
#include "src/net/op.h"

static bool input_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    return !tlu_net_is_state(node) ||
           tlu_attributes_check(node->attribute_count == 1 && tlu_shape_count(shape) >= 0 &&
                                    tlu_type_is_integer(node->type) &&
                                    tlu_type_spans(node->type, (double)node->attributes[0]),
                                error);
}

const TluNetOpRow TLU_INPUT_ROW = {"input", .operands = "", "|initial", input_shape};

const TluTensor *tlu_initial_state(TluArena *arena, const TluNetNode *input) {
    TluTensor *number = tlu_tensor_new(arena, input->type, &TLU_SCALAR_SHAPE);
    tlu_tensor_write(number, 0, 1, &(double){(double)input->attributes[0]});
    return tlu_tensor_expand(arena, number, &input->shape);
}

static bool constant_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    if (!node->tensor || !tlu_type_bits(node->tensor->type) ||
        (node->type != TLU_INTEGER && node->type != node->tensor->type))
        return tlu_bad_input(error, "it has no elements of its type");
    *shape = node->tensor->shape;
    return true;
}

const TluNetOpRow TLU_CONSTANT_ROW = {"constant", .operands = "", .shape = constant_shape};

// The shape of the first operand, to which the others must broadcast.
static bool first_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    *shape = node->operands[0]->shape;
    return tlu_elementwise_shape(node, shape, error);
}

// The range is what the tensor's type allows, and any clamp before it.
static bool bound_enter(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    *bounds = (TluBounds){tlu_operand_field(at->arena, at->node, 1),
                          tlu_operand_field(at->arena, at->node, 2)};
    return true;
}

// Passes the operand on, and checks it. The result is stored in the operand's type.
static bool evaluate_checks(TluEvaluating *at, GError **error) {
    const TluNetNode *node = at->node;
    bool is_one_hot = node->op == TLU_NET_ASSUME && node->variant == TLU_ASSUME_ONE_HOT;
    bool is_whole = node->op == TLU_NET_ENTER || node->variant == TLU_ASSUME_INTEGERS;
    int64_t width = node->shape.rank ? node->shape.dims[node->shape.rank - 1] : 1, ones = 0;
    for (TluBlocks *it = tlu_evaluating_blocks(at); tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++) {
            double x = it->out[i] = it->in[0][i];
            if (is_whole && !(tlu_is_defined(x) && x == (double)(int64_t)x))
                return tlu_bad_input(error, "it must hold whole numbers below 2^53, not %.17g", x);
            ones += x == 1;
            bool ends_row = is_one_hot && (it->first + i + 1) % width == 0;
            if (is_one_hot && ((x != 0 && x != 1) || (ends_row && ones != 1)))
                return tlu_bad_input(error, "it must be one-hot along its last axis");
            ones *= !ends_row;
            if (!tlu_net_operand(node, 2) || (x >= it->in[1][i] && x <= it->in[2][i]))
                continue;
            if (node->op == TLU_NET_ASSUME && node->variant == TLU_ASSUME_LIMITS)
                return tlu_bad_input(
                    error,
                    "its integers are assumed to lie between %.0f and %.0f, but one is %.0f; see the artifact's assumptions",
                    it->in[1][i], it->in[2][i], x);
            if (!at->outlier.node)
                at->outlier = (TluOutlier){node, 0, it->first + i, x, it->in[1][i], it->in[2][i]};
        }
    return true;
}

const TluNetOpRow TLU_ENTER_ROW = {"enter",     NULL,        "MCC",          NULL,
                                   first_shape, bound_enter, evaluate_checks};

// Adding an offset of 0 would lose the sign of a zero.
static bool evaluate_leave(TluEvaluating *at, GError **error) {
    TluType type = at->node->type;
    TluPrecision held = at->node->variant;
    TluPrecision own = tlu_type_is_float(type) ? tlu_type_precision(type) : TLU_F64;
    TluBlocks *it = tlu_evaluating_blocks(at);
    while (tlu_blocks_next(it))
        for (int64_t i = 0; i < it->count; i++) {
            double x = (it->in[0][i] - it->in[1][i]) * it->in[2][i], offset = it->in[3][i];
            x = offset != 0 ? x + offset : x;
            x = held == TLU_F64 ? x : tlu_round(x, held);
            it->out[i] = own == TLU_F64 || own == held ? x : tlu_round(x, own);
        }
    return tlu_blocks_check(it, error);
}

const TluNetOpRow TLU_LEAVE_ROW = {"leave", "f64 f32 f16 bf16", "ICCC", .shape = first_shape,
                                   .evaluate = evaluate_leave};

static bool assume_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    bool has_range = tlu_net_operand(node, 1) && tlu_net_operand(node, 2);
    return tlu_attributes_check(has_range == (node->variant == TLU_ASSUME_RANGE ||
                                              node->variant == TLU_ASSUME_LIMITS),
                                error) &&
           first_shape(node, shape, error);
}

static bool bound_assume(const TluBounding *at, TluBounds *bounds, GError **error) {
    TluBounds given;
    *bounds = tlu_operand_bounds(at, 0, 0);
    if (tlu_net_operand(at->node, 2) &&
        (at->believes_ranges || at->node->variant == TLU_ASSUME_LIMITS) &&
        bound_enter(at, &given, error))
        *bounds = tlu_bounds_combine(at->arena, fmax, fmin, *bounds, given);
    return true;
}

const TluNetOpRow TLU_ASSUME_ROW = {
    "assume",       "range integers one_hot shape limits", "Scc", NULL, assume_shape, bound_assume,
    evaluate_checks};

static bool opaque_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluNetNode *x = tlu_net_operand(node, 0);
    if (node->variant == TLU_OPAQUE_RESULT)
        return tlu_attributes_check(x && x->op == TLU_NET_OPAQUE && x->spelling &&
                                        !node->spelling && node->opaque->outputs >= 0 &&
                                        node->opaque->outputs < x->opaque->outputs,
                                    error);
    if (x && (node->variant == TLU_OPAQUE_SOFTMAX || node->variant == TLU_OPAQUE_LOG_SOFTMAX))
        *shape = x->shape;
    bool has_axes =
        x && x->shape.rank > 0 && node->opaque->axes > 0 && !(node->opaque->axes >> x->shape.rank);
    const TluTensor *bytes = node->spelling ? node->spelling->bytes : NULL; // it names each output
    return tlu_attributes_check(node->spelling && node->opaque->outputs > 0 &&
                                    node->opaque->outputs <= (bytes ? bytes->count : INT32_MAX) &&
                                    (node->variant == TLU_OPAQUE_FOREIGN || has_axes) &&
                                    (node->variant != TLU_OPAQUE_GATHER_ELEMENTS ||
                                     (node->operand_count == 2 && node->opaque->outputs == 1)),
                                error);
}

const TluNetOpRow TLU_OPAQUE_ROW = {
    "opaque", "foreign result softmax log_softmax arg_max arg_min gather_elements", "m*",
    "outputs axes takes_last", .shape = opaque_shape};
