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
    return precision == TLU_F64
               ? x
               : TLU_CODE(self, "rounded(%s, %s)", x, tlu_script_dtype(self, TYPES[precision]));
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

static const char *numpy_name(TluScript *self, TluPrimitive op) {
    const char *name = tlu_primitive_name(op);
    switch (op) {
    case TLU_NEG: return "negative";
    case TLU_MIN: return "minimum";
    case TLU_MAX: return "maximum";
    case TLU_POW: return "power";
    default: return op >= TLU_ASIN && name[0] == 'a' ? TLU_CODE(self, "arc%s", name + 1) : name;
    }
}

static const char *primitive(TluScript *self, TluPrimitive op, const char *a, const char *b,
                             const char *c) {
    switch (op) {
    case TLU_COPY: return a;
    case TLU_ADD:
    case TLU_SUB:
    case TLU_MUL:
    case TLU_DIV: return TLU_CODE(self, "%s %c %s", a, "+-*/"[op - TLU_ADD], b);
    case TLU_LESS:
    case TLU_LESS_EQUAL:
    case TLU_EQUAL: return TLU_CODE(self, "1.0 * np.%s(%s, %s)", tlu_primitive_name(op), a, b);
    case TLU_AT_LEAST:
    case TLU_AT_MOST:
    case TLU_GUARD: return TLU_CODE(self, "%s(%s, %s)", tlu_primitive_name(op), a, b);
    case TLU_SELECT: return TLU_CODE(self, "select(%s, %s, %s)", a, b, c);
    case TLU_SCALE: return TLU_CODE(self, "%s * np.exp2(np.trunc(%s))", a, b);
    case TLU_ERF: return TLU_CODE(self, "erf(%s)", a);
    case TLU_BIT_AND:
    case TLU_BIT_OR:
    case TLU_BIT_XOR:
        return TLU_REFUSE(
                   self,
                   "the client's functions have no bitwise ops; take it off the model with `tluforge edit`")
            .code;
    default:
        return tlu_primitive_arity(op) == 2
                   ? TLU_CODE(self, "np.%s(%s, %s)", numpy_name(self, op), a, b)
                   : TLU_CODE(self, "np.%s(%s)", numpy_name(self, op), a);
    }
}

// Each instruction is a statement of its own.
TluTerm tlu_script_formula(TluScript *self) {
    const TluProgram *program = self->node->program;
    g_autofree const char **codes = g_new0(const char *, program->length);
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        const TluRef *from = it->operands;
        if (it->op == TLU_INPUT) {
            codes[at] = tlu_script_term(self, self->node->operands[from[0]]).code;
        } else if (it->op == TLU_LITERAL) {
            codes[at] = tlu_script_reals(self, tlu_field_scalar(self->arena, it->value));
        } else {
            const char *x = primitive(self, it->op, codes[from[0]], codes[from[1]], codes[from[2]]);
            codes[at] = tlu_script_assign(self, NULL, rounded(self, x, it->precision));
        }
    }
    return tlu_script_spread(self, (TluTerm){.code = codes[program->length - 1]},
                             &self->node->shape);
}
