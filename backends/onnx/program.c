// Between sites a program is integer arithmetic, which float64 does exactly. Elementary functions
// come only from a lookup that was skipped, and are left to the runtime's float32.
#include "backends/onnx/exporter.h"

static const char *number(TluExporter *self, double value) {
    return tlu_make_number(self->maker, TLU_FLOAT64, value);
}

static const char *in_float32(TluExporter *self, const char *op_type, const char *x) {
    x = TLU_MAKE(self->maker, op_type, tlu_make_cast(self->maker, x, TLU_FLOAT32));
    return tlu_make_cast(self->maker, x, TLU_FLOAT64);
}

static const char *negation(TluExporter *self, const char *truth) {
    return TLU_MAKE(self->maker, "Sub", number(self, 1), truth);
}

static const char *truncated(TluExporter *self, const char *x) {
    return TLU_MAKE(self->maker, "Add", tlu_export_floor(self, tlu_export_by(self, "Max", x, 0)),
                    tlu_export_ceil(self, tlu_export_by(self, "Min", x, 0)));
}

// The primitives that ONNX has under the same name, but for its first letter.
static const char *namesake(TluExporter *self, TluPrimitive op, const char *a, const char *b) {
    char *name = (char *)tlu_arena_printf(self->maker->arena, "%s", tlu_primitive_name(op));
    name[0] = g_ascii_toupper(name[0]);
    if (tlu_primitive_arity(op) == 2)
        return TLU_MAKE(self->maker, name, a, b);
    return tlu_primitive_is_elementary(op) ? in_float32(self, name, a)
                                           : TLU_MAKE(self->maker, name, a);
}

static const char *primitive(TluExporter *self, TluPrimitive op, const char *a, const char *b,
                             const char *c) {
    TluMaker *maker = self->maker;
    switch (op) {
    case TLU_COPY:
    case TLU_AT_LEAST:
    case TLU_AT_MOST:
    case TLU_GUARD: return a; // they differ only where the result is undefined
    case TLU_FLOOR: return tlu_export_floor(self, a);
    case TLU_CEIL: return tlu_export_ceil(self, a);
    case TLU_TRUNC: return truncated(self, a);
    case TLU_RINT: return tlu_export_rint(self, a);
    case TLU_LESS: return tlu_export_less(self, a, b);
    case TLU_LESS_EQUAL: return negation(self, tlu_export_less(self, b, a));
    case TLU_EQUAL:
        return negation(
            self, TLU_MAKE(maker, "Add", tlu_export_less(self, a, b), tlu_export_less(self, b, a)));
    case TLU_SELECT:
        return TLU_MAKE(maker, "Where",
                        TLU_MAKE(maker, "Less", number(self, 0), TLU_MAKE(maker, "Abs", a)), b, c);
    case TLU_FMOD:
        return TLU_MAKE(maker, "Sub", a,
                        TLU_MAKE(maker, "Mul", b, truncated(self, TLU_MAKE(maker, "Div", a, b))));
    case TLU_SCALE: return TLU_MAKE(maker, "Mul", a, TLU_MAKE(maker, "Pow", number(self, 2), b));
    case TLU_EXPM1: return tlu_export_by(self, "Sub", in_float32(self, "Exp", a), 1);
    case TLU_LOG1P: return in_float32(self, "Log", tlu_export_by(self, "Add", a, 1));
    case TLU_BIT_AND:
    case TLU_BIT_OR:
    case TLU_BIT_XOR:
        if (!self->error)
            tlu_error_set(&self->error, TLU_BAD_INPUT,
                          "bitwise ops cannot be exported from fixed point");
        return a;
    default: return namesake(self, op, a, b);
    }
}

const char *tlu_export_program(TluExporter *self, const TluNode *node,
                               const char *(*operand)(TluExporter *, TluValue *)) {
    const TluProgram *program = node->program;
    g_autofree const char **names = g_new0(const char *, program->length);
    TluShape shape = TLU_SCALAR_SHAPE;
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        const TluRef *from = it->operands;
        if (it->op == TLU_INPUT)
            tlu_shape_broadcast(&shape, &node->inputs[from[0]]->shape);
        names[at] = it->op == TLU_INPUT ? operand(self, node->inputs[from[0]])
                    : it->op == TLU_LITERAL
                        ? number(self, it->value)
                        : primitive(self, it->op, names[from[0]], names[from[1]], names[from[2]]);
    }
    return tlu_export_expand(self, names[program->length - 1], &shape, &node->outputs[0]->shape);
}
