#include "src/ops/tflite/plain.h"

#include "src/ops/tflite/tensors.h"

static const struct {
    const char *name, *op_type;
} NAMESAKES[] = {
    {"ABS", "Abs"},
    {"ADD", "Add"},
    {"BROADCAST_TO", "Expand"},
    {"CEIL", "Ceil"},
    {"COS", "Cos"},
    {"DIV", "Div"},
    {"ELU", "Elu"},
    {"EXP", "Exp"},
    {"FLOOR", "Floor"},
    {"HARD_SWISH", "HardSwish"},
    {"LOG", "Log"},
    {"LOGISTIC", "Sigmoid"},
    {"MAXIMUM", "Max"},
    {"MINIMUM", "Min"},
    {"MUL", "Mul"},
    {"NEG", "Neg"},
    {"POW", "Pow"},
    {"RELU", "Relu"},
    {"ROUND", "Round"},
    {"SIN", "Sin"},
    {"SQRT", "Sqrt"},
    {"SUB", "Sub"},
    {"TANH", "Tanh"},
    {"TILE", "Tile"},
    {"SOFTMAX", "Softmax"},
    {"LOG_SOFTMAX", "LogSoftmax"},
};

bool tlu_lite_is_plain(const TluNode *node) {
    TluType type = node->inputs[0]->type;
    return tlu_type_is_float(type) || (tlu_type_bits(type) >= 32 && tlu_lite_scale(node, 0) == 0);
}

static TluValue *activated(TluSplice *splice, TluValue *x) {
    int64_t activation = tlu_node_int(splice->origin, "activation", TLU_LITE_NONE);
    if (activation == TLU_LITE_NONE)
        return x;
    tlu_lite_require(splice, activation > 0 && activation <= TLU_LITE_RELU6,
                     "a Relu, or nothing, as its fused activation");
    x = tlu_splice_op(
        splice, "Max", x,
        tlu_splice_number(splice, x->type, activation == TLU_LITE_RELU_N1_TO_1 ? -1 : 0));
    return activation == TLU_LITE_RELU
               ? x
               : tlu_splice_op(
                     splice, "Min", x,
                     tlu_splice_number(splice, x->type, activation == TLU_LITE_RELU6 ? 6 : 1));
}

// ONNX's layout ops take their shapes in int64.
static TluValue *second_operand(TluSplice *splice, const TluNode *node, bool moves) {
    TluValue *value = tlu_node_input(node, 1);
    return moves ? tlu_splice(splice, "Cast", TLU_INPUTS(value),
                              TLU_ATTRIBUTE(tlu_splice_int(splice, "to", TLU_INT64)))
                 : value;
}

TluValue *tlu_lite_plain(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    bool moves = TLU_IS_ONE_OF(node->op_type, "BROADCAST_TO", "TILE");
    if (!moves && !tlu_lite_is_plain(node))
        return tlu_splice_refuse(splice, "tluforge knows %s only on tensors that are not quantized",
                                 node->op_type);
    if (g_str_equal(node->op_type, "SQUARE"))
        return tlu_splice_op(splice, "Mul", x, x);
    if (g_str_equal(node->op_type, "CAST"))
        return tlu_splice(splice, "Cast", TLU_INPUTS(x),
                          TLU_ATTRIBUTE(tlu_splice_int(splice, "to", node->outputs[0]->type)));
    if (g_str_equal(node->op_type, "SOFTMAX") && tlu_node_float(node, "beta", 0) != 1)
        x = tlu_splice_op(splice, "Mul", x,
                          tlu_splice_number(splice, x->type, tlu_node_float(node, "beta", 0)));
    for (size_t i = 0; i < G_N_ELEMENTS(NAMESAKES); i++)
        if (g_str_equal(NAMESAKES[i].name, node->op_type))
            return activated(splice, tlu_splice_op(splice, NAMESAKES[i].op_type, x,
                                                   second_operand(splice, node, moves)));
    return tlu_splice_refuse(splice,
                             "tluforge knows %s only on quantized tensors, and '%s' is not one",
                             node->op_type, x->name);
}
