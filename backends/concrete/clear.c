// The model's float edges in NumPy, by the same primitives as its sites' functions. Only the
// elementary functions may differ, in their last bit.
#include "backends/concrete/script.h"

const char *tlu_script_dtype(TluScript *self, TluType type) {
    if (type == TLU_BFLOAT16 || !tlu_type_bits(type))
        return TLU_REFUSE(self, "NumPy has no %s", tlu_type_name(type)).code;
    if (type != TLU_BOOL && tlu_type_bits(type) < 8)
        type = tlu_type_is_signed(type) ? TLU_INT8 : TLU_UINT8;
    return TLU_CODE(self, "\"%s\"", tlu_type_name(type));
}

TluTerm tlu_script_input(TluScript *self) {
    const TluNetNode *node = self->node;
    if (self->parts >> TLU_PART_DEQUANTIZE & 1)
        return TLU_REFUSE(
            self,
            "an output is computed from it in floats, or in integers of more than 53 bits; leave that output out with `tluforge edit --keep-outputs`");
    return (TluTerm){.code = TLU_CODE(self, "given(t%u, %s, %s)", node->id,
                                      tlu_script_shape(self, &node->shape),
                                      tlu_script_dtype(self, node->type))};
}

// Prints an `enter` or an `assume`. The client checks all that is assumed of what it sends. The
// range of a float is checked on the integers that come of it.
TluTerm tlu_script_checked(TluScript *self) {
    const TluNetNode *node = self->node;
    TluTerm x = tlu_script_tensor(self, 0);
    if (node->type == TLU_INTEGER && self->parts >> TLU_PART_QUANTIZE & 1) {
        TluBounds bounds = tlu_net_bounds_of(&self->bounds, node, 0);
        const char *lo = tlu_script_reals(self, bounds.lo), *hi = tlu_script_reals(self, bounds.hi);
        x.code = TLU_CODE(self, "checked(%s, %s, %s)", x.code, lo, hi);
    } else if (node->variant == TLU_ASSUME_INTEGERS || node->variant == TLU_ASSUME_ONE_HOT) {
        x.code = TLU_CODE(self, "%s(%s)", node->variant == TLU_ASSUME_ONE_HOT ? "one_hot" : "whole",
                          x.code);
    }
    return x;
}

static const char *rounded(TluScript *self, const char *x, TluPrecision precision) {
    static const TluType TYPES[] = {TLU_FLOAT64, TLU_FLOAT32, TLU_FLOAT16, TLU_BFLOAT16};
    return TLU_CODE(self, "rounded(%s, %s)", x, tlu_script_dtype(self, TYPES[precision]));
}

TluTerm tlu_script_leave(TluScript *self) {
    const TluNetNode *node = self->node;
    if (self->parts >> TLU_PART_QUANTIZE & 1)
        return TLU_REFUSE(
            self,
            "what follows it has no table, and so would need it decrypted; `tluforge plan` says why");
    const char *x =
        TLU_CODE(self, "np.asarray(%s, np.float64)", tlu_script_term(self, *node->operands).code);
    for (uint32_t k = 1; k < node->operand_count; k++) {
        const TluField *field = tlu_operand_field(self->arena, node, k);
        if (!tlu_field_is(field, k == 2))
            x = TLU_CODE(self, "(%s %c %s)", x, "-*+"[k - 1], tlu_script_reals(self, field));
    }
    x = rounded(self, x, node->variant);
    if (tlu_type_is_float(node->type) && tlu_type_precision(node->type) != node->variant)
        x = rounded(self, x, tlu_type_precision(node->type));
    return (TluTerm){.code = x};
}

// Prints a Softmax, a LogSoftmax, an ArgMax or an ArgMin that ends the model.
TluTerm tlu_script_head(TluScript *self) {
    const TluNetNode *node = self->node;
    const char *x = tlu_script_term(self, *node->operands).code,
               *axes = tlu_script_axes(self, (TluAxes)node->opaque->axes);
    if (node->variant <= TLU_OPAQUE_LOG_SOFTMAX) {
        x = TLU_CODE(self, "log_softmax(%s, %s)", x, axes);
        x = node->variant == TLU_OPAQUE_SOFTMAX ? TLU_CODE(self, "np.exp(%s)", x) : x;
        return (TluTerm){.code = rounded(self, x, tlu_type_precision(node->type))};
    }
    return (TluTerm){.code = TLU_CODE(self, "arg_max(%s%s, %s, %d).reshape(%s)",
                                      node->variant == TLU_OPAQUE_ARG_MIN ? "-" : "", x, axes,
                                      node->opaque->takes_last != 0,
                                      tlu_script_shape(self, &node->shape))};
}

static const char *function_name(TluScript *self, TluPrimitive op) {
    static const char *const OTHER_NAMES[TLU_PRIMITIVES] = {
        [TLU_NEG] = "np.negative", [TLU_SUB] = "np.subtract",   [TLU_MUL] = "np.multiply",
        [TLU_DIV] = "np.divide",   [TLU_MIN] = "np.minimum",    [TLU_MAX] = "np.maximum",
        [TLU_POW] = "np.power",    [TLU_AT_LEAST] = "at_least", [TLU_AT_MOST] = "at_most",
        [TLU_GUARD] = "guard",     [TLU_SELECT] = "select",     [TLU_SCALE] = "scale",
        [TLU_ERF] = "erf"};
    const char *name = tlu_primitive_name(op);
    bool is_arc = op >= TLU_ASIN && name[0] == 'a';
    return OTHER_NAMES[op] ? OTHER_NAMES[op]
                           : TLU_CODE(self, is_arc ? "np.arc%s" : "np.%s", name + is_arc);
}

TluTerm tlu_script_on_floats(TluScript *self, const TluInstruction *it, const TluTerm *terms) {
    if (it->op == TLU_LITERAL)
        return (TluTerm){.code = tlu_script_reals(self, tlu_field_scalar(self->arena, it->value))};
    if (it->op >= TLU_BIT_AND && it->op <= TLU_BIT_XOR)
        return TLU_REFUSE(
            self,
            "the client's functions have no bitwise ops; take it off the model with `tluforge edit`");
    const char *call = function_name(self, it->op);
    for (int k = 0; k < tlu_primitive_arity(it->op); k++)
        call = TLU_CODE(self, "%s%s%s", call, k ? ", " : "(", terms[it->operands[k]].code);
    return (TluTerm){.code = rounded(self, TLU_CODE(self, "%s)", call), it->precision)};
}
