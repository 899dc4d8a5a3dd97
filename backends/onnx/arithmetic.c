// Arithmetic on float64 tensors, in the ops that every opset has.
#include "backends/onnx/exporter.h"

static const char *number(TluExporter *self, double value) {
    return tlu_make_number(self->maker, TLU_FLOAT64, value);
}

const char *tlu_export_by(TluExporter *self, const char *op, const char *x, double value) {
    return TLU_MAKE(self->maker, op, x, number(self, value));
}

const char *tlu_export_with(TluExporter *self, const char *op, const char *x, const TluField *field,
                            double neutral) {
    return tlu_field_is(field, neutral)
               ? x
               : TLU_MAKE(self->maker, op, x, tlu_export_constant(self, field));
}

// Older opsets have no Round. In this sum, float64 has no bits left for a fraction.
const char *tlu_export_rint(TluExporter *self, const char *x) {
    return tlu_export_by(self, "Sub", tlu_export_by(self, "Add", x, 0x1.8p52), 0x1.8p52);
}

const char *tlu_export_less(TluExporter *self, const char *a, const char *b) {
    return tlu_make_cast(self->maker, TLU_MAKE(self->maker, "Less", a, b), TLU_FLOAT64);
}

const char *tlu_export_floor(TluExporter *self, const char *x) {
    const char *nearest = tlu_export_rint(self, x);
    return TLU_MAKE(self->maker, "Sub", nearest, tlu_export_less(self, x, nearest));
}

static const char *ceiling(TluExporter *self, const char *x) {
    const char *nearest = tlu_export_rint(self, x);
    return TLU_MAKE(self->maker, "Add", nearest, tlu_export_less(self, nearest, x));
}

static const char *truncated(TluExporter *self, const char *x) {
    return TLU_MAKE(self->maker, "Add", tlu_export_floor(self, tlu_export_by(self, "Max", x, 0)),
                    ceiling(self, tlu_export_by(self, "Min", x, 0)));
}

const char *tlu_export_round(TluExporter *self, const char *x, TluPrecision precision) {
    static const TluType FLOATS[] = {TLU_FLOAT64, TLU_FLOAT32, TLU_FLOAT16, TLU_BFLOAT16};
    return precision == TLU_F64
               ? x
               : tlu_make_cast(self->maker, tlu_make_cast(self->maker, x, FLOATS[precision]),
                               TLU_FLOAT64);
}

static const char *in_float32(TluExporter *self, const char *op_type, const char *x) {
    x = TLU_MAKE(self->maker, op_type, tlu_make_cast(self->maker, x, TLU_FLOAT32));
    return tlu_make_cast(self->maker, x, TLU_FLOAT64);
}

static const char *bitwise(TluExporter *self, TluPrimitive op, const char *a, const char *b) {
    static const char *const NAMES[] = {"BitwiseAnd", "BitwiseOr", "BitwiseXor"};
    TluMaker *maker = self->maker;
    return tlu_make_cast(maker,
                         TLU_MAKE(maker, NAMES[op - TLU_BIT_AND],
                                  tlu_make_cast(maker, a, TLU_INT64),
                                  tlu_make_cast(maker, b, TLU_INT64)),
                         TLU_FLOAT64);
}

static const char *negation(TluExporter *self, const char *truth) {
    return TLU_MAKE(self->maker, "Sub", number(self, 1), truth);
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
    case TLU_CEIL: return ceiling(self, a);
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
    case TLU_BIT_XOR: return bitwise(self, op, a, b);
    default: return namesake(self, op, a, b);
    }
}

const char *tlu_export_program(TluExporter *self, const TluProgram *program,
                               const char *const *inputs, const char *const *params) {
    g_autofree const char **names = g_new0(const char *, program->length);
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        const TluRef *from = it->operands;
        names[at] =
            it->op == TLU_INPUT   ? inputs[from[0]]
            : it->op == TLU_PARAM ? params[from[0]]
            : it->op == TLU_LITERAL
                ? number(self, it->value)
                : tlu_export_round(
                      self, primitive(self, it->op, names[from[0]], names[from[1]], names[from[2]]),
                      it->precision);
    }
    return names[program->length - 1];
}
