#include "src/ops/named.h"

bool tlu_emit_named(TluBuilder *builder, const char *name, TluAttribute *attributes, uint32_t count,
                    TluRef *x, GError **error) {
    const TluOp *op = TLU_ELEMENTWISE_OPS;
    while (op->name && (op->min_inputs > 1 || g_ascii_strcasecmp(op->name, name) != 0))
        op++;
    if (!op->name)
        return tlu_bad_input(
            error, "'%s' is no ONNX op of one input, such as Identity, Relu, Sigmoid or Gelu",
            name);
    TluValue input = {.name = "x", .type = TLU_FLOAT64}, output = {.name = "y"};
    TluNode node = {
        op->name,   op->name, "", 0, 1, 1, count, (TluValue *[]){&input}, (TluValue *[]){&output},
        attributes, .op = op};
    if (!tlu_op_check(&node, error) || !op->infer(NULL, &node, error))
        return false;
    *x = op->lower(&(TluLowering){builder, &node, x, true});
    return true;
}
