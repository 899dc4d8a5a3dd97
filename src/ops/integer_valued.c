#include "src/ops/integer_valued.h"

#include <math.h>

#include "src/ops/integrality.h"
#include "src/ops/splice.h"

static bool is_dequantized(const TluValue *value) {
    while (value->layout || tlu_node_is_identity(value->producer))
        value = value->producer->inputs[0];
    return value->producer && value->producer->op &&
           value->producer->op->role == TLU_ROLE_DEQUANTIZE;
}

// Finds a Clip's two limits. Returns false unless each is a single integer.
static bool clip_limits(TluGraph *graph, const TluNode *clip, double *limits) {
    for (uint32_t k = 0; k < 2; k++) {
        TluValue *given = tlu_node_input(clip, k + 1);
        double range[2] = {tlu_node_float(clip, k ? "max" : "min", NAN)};
        if (given && (!tlu_integer_range(graph, given, range) || given->tensor->count != 1))
            return false;
        limits[k] = range[0];
    }
    return limits[0] == rint(limits[0]) && limits[1] == rint(limits[1]) && limits[0] <= limits[1] &&
           fmax(-limits[0], limits[1]) < TLU_MAX_INTEGER;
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
    if (TLU_NODE_IS_ONE_OF(node, "Clip") && x->integrality >= TLU_INTEGER_VALUED &&
        clip_limits(splice->graph, node, limits))
        return through_integer(splice, x, limits, TLU_DOWN, node->outputs[0]);
    if (!TLU_NODE_IS_ONE_OF(node, "Floor", "Ceil", "Round") ||
        !TLU_NODE_IS_ONE_OF(x->producer, "Clip") ||
        !clip_limits(splice->graph, x->producer, limits))
        return NULL;
    TluRoundingMode mode = TLU_NODE_IS_ONE_OF(node, "Round")  ? TLU_HALF_EVEN
                           : TLU_NODE_IS_ONE_OF(node, "Ceil") ? TLU_CEILING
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
        is_dequantized(constant) || !tlu_integer_range(splice->graph, constant, range))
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
