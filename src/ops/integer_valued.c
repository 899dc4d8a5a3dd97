#include "src/ops/integer_valued.h"

#include <math.h>

#include "src/ops/fold.h"
#include "src/ops/splice.h"

// Whether the node is a supported standard op of one of these types.
#define IS_ONE_OF(node, ...)                                                                       \
    ((node) && !(node)->refusal && !*(node)->domain && TLU_IS_ONE_OF((node)->op_type, __VA_ARGS__))

static bool is_dequantized(const TluValue *value) {
    while (value->layout || tlu_node_is_identity(value->producer))
        value = value->producer->inputs[0];
    return value->producer && value->producer->op &&
           value->producer->op->role == TLU_ROLE_DEQUANTIZE;
}

// Finds the least and greatest element of a float constant. Returns false unless all are integers.
static bool integer_range(TluGraph *graph, TluValue *constant, double *range) {
    const TluTensor *tensor = constant->is_constant ? tlu_fold(graph, constant, NULL) : NULL;
    range[0] = range[1] = 0;
    for (int64_t i = 0; tensor && i < tensor->count; i++) {
        double value = tlu_tensor_get(tensor, i);
        if (value != rint(value) || fabs(value) > TLU_MAX_INTEGER)
            return false;
        range[0] = i ? fmin(range[0], value) : value;
        range[1] = i ? fmax(range[1], value) : value;
    }
    return tensor != NULL;
}

// The weakest integrality among the node's operands.
static TluIntegrality operand_integrality(TluGraph *graph, const TluNode *node) {
    TluIntegrality least = TLU_INTEGER_SOURCE;
    double range[2];
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            least = MIN(least, node->inputs[i]->integrality);
    for (uint32_t i = 0; least >= TLU_INTEGER_VALUED && i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && node->inputs[i]->is_constant)
            least = integer_range(graph, node->inputs[i], range) ? TLU_INTEGER_VALUED
                                                                 : TLU_NOT_INTEGER_VALUED;
    return least;
}

// Finds a Clip's two limits. Returns false unless each is a single integer.
static bool clip_limits(TluGraph *graph, const TluNode *clip, double *limits) {
    for (uint32_t k = 0; k < 2; k++) {
        TluValue *given = tlu_node_input(clip, k + 1);
        double range[2] = {tlu_node_float(clip, k ? "max" : "min", NAN)};
        if (given && (!integer_range(graph, given, range) || given->tensor->count != 1))
            return false;
        limits[k] = range[0];
    }
    return limits[0] == rint(limits[0]) && limits[1] == rint(limits[1]) && limits[0] <= limits[1] &&
           fmax(-limits[0], limits[1]) < TLU_MAX_INTEGER;
}

static TluIntegrality integrality_of(TluGraph *graph, const TluNode *node) {
    TluRole role = node->op ? node->op->role : TLU_ROLE_NONE;
    if (IS_ONE_OF(node, "Floor", "Ceil", "Round"))
        return TLU_INTEGER_VALUED;
    // A skipped Add of integers is assumed to give integers, so that later sites are still found.
    if (node->refusal || !node->op)
        return role == TLU_ROLE_ADD && operand_integrality(graph, node) >= TLU_INTEGER_VALUED
                   ? TLU_INTEGER_SOURCE
                   : TLU_NOT_INTEGER_VALUED;
    if (node->op == &TLU_FROM_INTEGER)
        return node->inputs[1]->tensor->count == 1 &&
                       tlu_tensor_get(node->inputs[1]->tensor, 0) == 1
                   ? TLU_INTEGER_SOURCE
                   : TLU_SCALED_SOURCE;
    if (role == TLU_ROLE_CAST && tlu_type_is_integer(node->inputs[0]->type))
        return TLU_INTEGER_SOURCE;
    if (node->op->kind == TLU_OP_LAYOUT || tlu_node_is_identity(node) || role == TLU_ROLE_MAX) {
        const TluLayout *layout = node->outputs[0]->layout;
        return layout && layout->fill != rint(layout->fill) ? TLU_NOT_INTEGER_VALUED
                                                            : node->inputs[0]->integrality;
    }
    bool keeps_source =
        role == TLU_ROLE_ADD || role == TLU_ROLE_SUB || node->op->kind == TLU_OP_CONCAT;
    if (keeps_source || IS_ONE_OF(node, "Mul", "Neg", "Abs", "Relu", "Min", "Max")) {
        TluIntegrality least = operand_integrality(graph, node);
        return least < TLU_INTEGER_VALUED ? TLU_NOT_INTEGER_VALUED
               : keeps_source             ? least
                                          : TLU_INTEGER_VALUED;
    }
    if (node->op->kind != TLU_OP_LINEAR || role == TLU_ROLE_MEAN ||
        tlu_node_float(node, "alpha", 1) != 1 || tlu_node_float(node, "beta", 1) != 1)
        return TLU_NOT_INTEGER_VALUED;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && node->inputs[i]->integrality != TLU_INTEGER_SOURCE)
            return TLU_NOT_INTEGER_VALUED;
    return TLU_INTEGER_SOURCE;
}

void tlu_reset_input_integrality(TluGraph *graph) {
    bool dequantizes = false;
    for (guint i = 0; i < graph->nodes->len; i++)
        dequantizes |=
            g_str_equal(((TluNode *)graph->nodes->pdata[i])->op_type, "DequantizeLinear");
    for (guint i = 0; dequantizes && i < graph->inputs->len; i++) {
        TluValue *input = graph->inputs->pdata[i];
        input->integrality = input->is_one_hot ? input->integrality : TLU_NOT_INTEGER_VALUED;
    }
}

void tlu_track_integers(TluGraph *graph, const TluNode *node) {
    if (graph->find_composite || (node->outputs[0]->is_constant && node->op != &TLU_FROM_INTEGER))
        return;
    TluIntegrality integrality = integrality_of(graph, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !tlu_type_is_integer(node->outputs[i]->type))
            node->outputs[i]->integrality = integrality;
}

// Clamps and rounds `x` to an inner integer, and converts that back to a float.
static TluValue *through_integer(TluSplice *splice, TluValue *x, const double *limits,
                                 TluRoundingMode mode, const TluValue *holder) {
    TluValue *lo = tlu_splice_number(splice, TLU_FLOAT64, limits[0]),
             *hi = tlu_splice_number(splice, TLU_FLOAT64, limits[1]);
    TluValue *integer = tlu_splice_integer(splice, x, lo, hi, mode, holder);
    TluType type = tlu_type_is_float(holder->type) ? holder->type : TLU_FLOAT32;
    return tlu_splice_scaled(splice, integer, tlu_splice_number(splice, TLU_FLOAT64, 1), NULL,
                             type);
}

// Replaces a Clip of integers, or the rounding of a Clip, with a quantizer. Returns NULL for
// others.
static TluValue *expose_quantizer(TluSplice *splice) {
    const TluNode *node = splice->origin;
    TluValue *x = node->inputs[0];
    double limits[2];
    if (IS_ONE_OF(node, "Clip") && x->integrality >= TLU_INTEGER_VALUED &&
        clip_limits(splice->graph, node, limits))
        return through_integer(splice, x, limits, TLU_DOWN, node->outputs[0]);
    if (!IS_ONE_OF(node, "Floor", "Ceil", "Round") || !IS_ONE_OF(x->producer, "Clip") ||
        !clip_limits(splice->graph, x->producer, limits))
        return NULL;
    TluRoundingMode mode = IS_ONE_OF(node, "Round")  ? TLU_HALF_EVEN
                           : IS_ONE_OF(node, "Ceil") ? TLU_CEILING
                                                     : TLU_FLOORED;
    return through_integer(splice, x, limits, mode, node->outputs[0]);
}

static void expose_variable(TluSplice *splice, TluValue **operand) {
    TluValue *x = *operand;
    if (!x->exposed)
        x->exposed = through_integer(splice, x, (double[]){-INFINITY, INFINITY}, TLU_DOWN, x);
    *operand = x->exposed;
}

static bool expose_constant(TluSplice *splice, TluValue **operand) {
    TluValue *constant = *operand;
    double range[2];
    if (!constant || !constant->is_constant || !tlu_type_is_float(constant->type) ||
        is_dequantized(constant) || !integer_range(splice->graph, constant, range))
        return false;
    *operand = through_integer(splice, constant, range, TLU_DOWN, constant);
    return true;
}

// Float weights may be integer-valued by chance, so they count as integers only if the other
// operand may hold integers too.
static void expose_product(TluSplice *splice) {
    TluNode *node = splice->origin;
    int weights = node->inputs[1]->is_constant;
    TluValue **x = &node->inputs[!weights];
    if ((*x)->integrality == TLU_NOT_INTEGER_VALUED ||
        !expose_constant(splice, &node->inputs[weights]))
        return;
    if ((*x)->integrality == TLU_FLOAT_INPUT)
        tlu_splice_refuse(
            splice,
            "it computes on floats: '%s' is not quantized; if that holds only whole numbers, say so with --integer-inputs, and give their range with --input-range",
            (*x)->name);
    if ((*x)->integrality == TLU_BOUNDED_INPUT)
        expose_variable(splice, x);
    if (node->input_count > 2 && (*x)->integrality >= TLU_INTEGER_VALUED)
        expose_constant(splice, &node->inputs[2]);
}

TluValue *tlu_expose_integers(TluSplice *splice, const TluNode *node) {
    if (node->outputs[0]->is_constant || !tlu_type_is_float(node->outputs[0]->type))
        return NULL;
    if (node->op->kind != TLU_OP_LINEAR)
        return node->op->kind == TLU_OP_ELEMENTWISE ? expose_quantizer(splice) : NULL;
    for (uint32_t i = 0; i < MIN(tlu_node_data_inputs(node), 2); i++)
        if (node->inputs[i]->integrality == TLU_INTEGER_VALUED)
            expose_variable(splice, &node->inputs[i]);
    if (node->op->role < TLU_ROLE_SUM)
        expose_product(splice);
    return NULL;
}
