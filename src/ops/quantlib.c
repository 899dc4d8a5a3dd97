// The ops that QuantLib exports for PULP's compilers. They keep integers in floats, and their
// arithmetic is exact here, as it is on the device.
#include <math.h>

#include "src/ops/splice.h"

typedef struct {
    TluValue *multiplier, *addend;
    double divisor, levels;
    bool is_signed;
    const char *label; // names the integers, unless they are the result of the node
} Requantization;

static TluValue *number(TluSplice *splice, double value) {
    return tlu_splice_number(splice, TLU_FLOAT64, value);
}

static TluValue *widened(TluSplice *splice, TluValue *x) {
    return tlu_splice(splice, "Cast", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "to", TLU_FLOAT64)));
}

// floor((x * multiplier + addend) / divisor), clamped to its levels.
static TluValue *requantize(TluSplice *splice, TluValue *x, Requantization it) {
    if (!(it.divisor > 0 && it.divisor < 0x1p53 && it.levels >= 2 && it.levels <= 0x1p32 &&
          it.levels == rint(it.levels))) {
        tlu_splice_fail(splice, TLU_BAD_INPUT,
                        "its divisor or its number of levels is missing, or out of range");
        return x;
    }
    TluType type = tlu_type_is_float(x->type) ? x->type : TLU_FLOAT32;
    double lo = it.is_signed ? -floor(it.levels / 2) : 0;
    x = tlu_splice_op(splice, "Mul", widened(splice, x), widened(splice, it.multiplier));
    x = tlu_splice_op(splice, "Add", x, widened(splice, it.addend));
    x = tlu_splice(splice, "Div", TLU_INPUTS(x, number(splice, it.divisor)), .label = it.label);
    x = tlu_splice_integer(splice, x, number(splice, lo), number(splice, lo + it.levels - 1),
                           TLU_FLOORED, it.label ? x : splice->origin->outputs[0]);
    return tlu_splice_scaled(splice, x, number(splice, 1), NULL, type);
}

static double single(const TluNode *node, const char *name) {
    const TluTensor *tensor = tlu_node_tensor(node, name);
    return tensor && tensor->data && tensor->count == 1 ? tlu_tensor_get(tensor, 0) : NAN;
}

static TluValue *expand_requant_shift(TluSplice *splice, const TluNode *node) {
    Requantization it = {
        tlu_splice_constant(splice, 1),
        tlu_splice_constant(splice, 2),
        single(node, "div"),
        single(node, tlu_node_attribute(node, "n_levels") ? "n_levels" : "n_levels_out"),
        single(node, "signed") != 0,
        NULL};
    if (isnan(single(node, "signed")))
        return tlu_splice_fail(splice, TLU_BAD_INPUT, "it has no attribute 'signed' of one number");
    return requantize(splice, node->inputs[0], it);
}

// An Add does not record whether its operands are signed. Like DORY, this asks the layers before
// it. NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static bool is_signed(TluSplice *splice, const TluValue *x, int depth) {
    while (x->layout || tlu_node_is_identity(x->producer) ||
           (tlu_node_is(x->producer, TLU_OP_LINEAR) && x->producer->op->role >= TLU_ROLE_SUM))
        x = x->producer->inputs[0];
    const TluNode *node = x->producer;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE) && node->op == &TLU_FROM_INTEGER)
        return tlu_type_min(node->inputs[0]->type) < 0;
    if (depth > 0 && tlu_node_is(node, TLU_OP_ELEMENTWISE) && node->origin &&
        node->op->role == TLU_ROLE_ADD)
        return is_signed(splice, node->inputs[0], depth - 1) ||
               is_signed(splice, node->inputs[1], depth - 1);
    tlu_splice_refuse(splice, "nothing says whether '%s' is signed, since no quantizer makes it",
                      x->name);
    return false;
}

static double field_of(const TluNode *node, const char *part, const char *name) {
    g_autofree char *attribute = g_strconcat(part, "_", name, NULL);
    return single(node, attribute);
}

// `part` is in1, in2 or out. `x` is left as it is unless the node requantizes that part.
static TluValue *requantize_part(TluSplice *splice, TluValue *x, const char *part) {
    enum { MAX_DEPTH = 12 };
    const TluNode *node = splice->origin;
    double multiplier = field_of(node, part, "mul"), addend = field_of(node, part, "add"),
           sign = field_of(node, part, "signed");
    if (field_of(node, part, "rq") == 0 || splice->error)
        return x;
    if (isnan(field_of(node, part, "rq") + multiplier + addend)) {
        tlu_splice_fail(splice, TLU_BAD_INPUT, "it lacks one of %s_rq, %s_mul and %s_add", part,
                        part, part);
        return x;
    }
    Requantization it = {number(splice, multiplier),
                         number(splice, addend),
                         exp2(field_of(node, part, "shift")),
                         field_of(node, part, "n_levels"),
                         isnan(sign) ? is_signed(splice, x, MAX_DEPTH) : sign != 0,
                         *part == 'o' ? NULL : part};
    return requantize(splice, x, it);
}

static TluValue *expand_add(TluSplice *splice, const TluNode *node) {
    TluValue *a = requantize_part(splice, node->inputs[0], "in1"),
             *b = requantize_part(splice, node->inputs[1], "in2");
    return requantize_part(splice, tlu_splice_op(splice, "Add", a, b), "out");
}

#define PART(name)                                                                                 \
    name "_add:i " name "_mul:i " name "_n_levels:i " name "_rq:i " name "_shift:i " name          \
         "_signed:i "

const TluOp TLU_QUANTLIB_ADD =
    TLU_DIALECT("quantlib.Add", 2, 2, PART("in1") PART("in2") PART("out"), expand_add);
const TluOp TLU_REQUANT_SHIFT =
    TLU_DIALECT("quantlib.RequantShift", 3, 3, "div:t n_levels:t n_levels_out:t signed:t",
                expand_requant_shift);
