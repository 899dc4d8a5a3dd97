// The model's float edges in NumPy, by the same primitives as its sites' functions. Only the
// elementary functions may differ, in their last bit.
#include "backends/concrete/script.h"
#include "src/ops/fold.h"
#include "src/ops/lower.h"

const char *tlu_script_dtype(TluScript *self, TluType type) {
    if (type == TLU_BFLOAT16 || !tlu_type_bits(type))
        return tlu_script_refuse(self, "NumPy has no %s", tlu_type_name(type));
    if (type != TLU_BOOL && tlu_type_bits(type) < 8)
        type = tlu_type_is_signed(type) ? TLU_INT8 : TLU_UINT8;
    return TLU_CODE(self, "\"%s\"", tlu_type_name(type));
}

static const char *rounded(TluScript *self, const char *x, TluPrecision precision) {
    static const TluType TYPES[] = {TLU_FLOAT64, TLU_FLOAT32, TLU_FLOAT16, TLU_BFLOAT16};
    return precision == TLU_F64
               ? x
               : TLU_CODE(self, "rounded(%s, %s)", x, tlu_script_dtype(self, TYPES[precision]));
}

static const char *with(TluScript *self, const char *x, char op, const TluField *field,
                        double neutral) {
    return tlu_field_is(field, neutral)
               ? x
               : TLU_CODE(self, "(%s %c %s)", x, op, tlu_script_reals(self, field));
}

const char *tlu_script_held(TluScript *self, const TluValue *value) {
    const TluSource *source = self->wiring->emitter.sources[value->id];
    const char *x = TLU_CODE(self, "np.asarray(%s, np.float64)",
                             tlu_script_use(self, self->integers[value->id]));
    x = with(self, with(self, x, '-', source->zero, 0), '*', source->scale, 1);
    return rounded(self, with(self, x, '+', source->offset, 0), source->precision);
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
    case TLU_DIV: return TLU_CODE(self, "(%s %c %s)", a, "+-*/"[op - TLU_ADD], b);
    case TLU_LESS:
    case TLU_LESS_EQUAL:
    case TLU_EQUAL: return TLU_CODE(self, "(1.0 * np.%s(%s, %s))", tlu_primitive_name(op), a, b);
    case TLU_AT_LEAST:
    case TLU_AT_MOST:
    case TLU_GUARD: return TLU_CODE(self, "%s(%s, %s)", tlu_primitive_name(op), a, b);
    case TLU_SELECT: return TLU_CODE(self, "select(%s, %s, %s)", a, b, c);
    case TLU_SCALE: return TLU_CODE(self, "(%s * np.exp2(np.trunc(%s)))", a, b);
    case TLU_ERF: return TLU_CODE(self, "erf(%s)", a);
    case TLU_BIT_AND:
    case TLU_BIT_OR:
    case TLU_BIT_XOR: return tlu_script_refuse(self, "bitwise ops are not exported in the clear");
    default:
        return tlu_primitive_arity(op) == 2
                   ? TLU_CODE(self, "np.%s(%s, %s)", numpy_name(self, op), a, b)
                   : TLU_CODE(self, "np.%s(%s)", numpy_name(self, op), a);
    }
}

static const char *operand(TluScript *self, const TluNode *node, uint32_t input) {
    TluValue *value = node->inputs[input];
    if (!value->is_constant)
        return tlu_script_use(self, self->tensors[value->id]);
    if (!tlu_fold(self->wiring->emitter.graph, value, tlu_script_error(self)))
        return "";
    return tlu_script_reals(self, tlu_lower_constant(self->arena, node, input));
}

static TluProgram program_of(TluScript *self, const TluNode *node) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    uint32_t count = tlu_node_data_inputs(node);
    TluRef *args = tlu_new(self->arena, TluRef, count);
    for (uint32_t i = 0; i < count; i++)
        args[i] = tlu_emit_input(builder, i);
    return tlu_builder_finish(builder, self->arena, tlu_lower(builder, node, args), count, 0);
}

// One expression, in which a value that is used again is named as it is first computed.
static const char *elementwise(TluScript *self, const TluNode *node) {
    TluProgram program = program_of(self, node);
    g_autoptr(GString) named = g_string_new(NULL);
    g_autofree const char **codes = g_new0(const char *, program.length);
    g_autofree uint32_t *uses = g_new0(uint32_t, program.length);
    for (const TluInstruction *it = program.code; it < program.code + program.length; it++)
        for (int k = 0; k < tlu_primitive_arity(it->op); k++)
            uses[it->operands[k]]++;
    for (TluRef at = 0; at < program.length; at++) {
        const TluInstruction *it = &program.code[at];
        const TluRef *from = it->operands;
        codes[at] =
            it->op == TLU_INPUT ? operand(self, node, from[0])
            : it->op == TLU_LITERAL
                ? tlu_script_reals(self, tlu_field_scalar(self->arena, it->value))
                : rounded(self,
                          primitive(self, it->op, codes[from[0]], codes[from[1]], codes[from[2]]),
                          it->precision);
        if (uses[at] > 1 && tlu_primitive_arity(it->op)) {
            g_string_append_printf(named, "r%u := %s, ", at, codes[at]);
            codes[at] = TLU_CODE(self, "r%u", at);
        }
    }
    const char *result = codes[program.length - 1];
    return TLU_CODE(self, "spread(%s, %s)",
                    named->len ? TLU_CODE(self, "(%s%s)[-1]", named->str, result) : result,
                    tlu_script_shape(self, &node->outputs[0]->shape));
}

const char *tlu_script_node(TluScript *self, const TluValue *value) {
    const TluNode *node = value->producer;
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return elementwise(self, node);
    if (tlu_node_is(node, TLU_OP_LAYOUT) && value->layout)
        return tlu_script_move(
            self, value, operand(self, node, 0),
            tlu_script_reals(self, tlu_field_scalar(self->arena, value->layout->fill)));
    if (!tlu_node_is(node, TLU_OP_CONCAT))
        return tlu_script_refuse(
            self,
            "%s has no table, and no form in the clear either; `tluforge plan` says why. If it starts the model, quantize its input; if it ends it, take it off with `tluforge edit --cut-at %s`",
            (node->origin ? node->origin : node)->op_type,
            (node->origin ? node->origin : node)->op_type);
    g_autofree const char **parts = g_new0(const char *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        parts[k] = operand(self, node, k);
    return tlu_script_concat(self, node, parts);
}
