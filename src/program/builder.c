#include "src/program/builder.h"

#include <math.h>

#include "src/base/numbering.h"

struct TluBuilder {
    TluArena *arena;
    GArray *code;       // TluInstruction
    TluNumbering *refs; // gives equal instructions one place in the code
};

TluBuilder *tlu_builder_new(void) {
    TluArena *arena = tlu_arena_new();
    TluBuilder builder = {arena, tlu_arena_array(arena, sizeof(TluInstruction)),
                          tlu_numbering_new(arena)};
    return tlu_arena_copy(arena, &builder, 1, sizeof builder);
}

void tlu_builder_free(TluBuilder *builder) {
    if (builder)
        tlu_arena_free(builder->arena);
}

const TluInstruction *tlu_builder_at(const TluBuilder *builder, TluRef ref) {
    return &g_array_index(builder->code, TluInstruction, ref);
}

bool tlu_builder_literal(const TluBuilder *builder, TluRef ref, double *value) {
    *value = tlu_builder_at(builder, ref)->value;
    return tlu_builder_at(builder, ref)->op == TLU_LITERAL;
}

static TluInstruction literal(double value) {
    // NaNs differ in sign and payload between machines, and the digest must not.
    return (TluInstruction){.op = TLU_LITERAL, .value = isnan(value) ? NAN : value};
}

static TluInstruction fold_literals(const TluBuilder *builder, TluInstruction it) {
    int arity = tlu_primitive_arity(it.op);
    double x[3] = {0};
    if (it.op == TLU_LITERAL)
        return literal(tlu_round(it.value, it.precision));
    if (arity == 0 || it.op >= TLU_PRIMITIVES)
        return it;
    for (int k = 0; k < arity; k++)
        if (!tlu_builder_literal(builder, it.operands[k], &x[k]))
            return it;
    return literal(tlu_round(tlu_primitive_apply(it.op, x[0], x[1], x[2]), it.precision));
}

// Whether the instruction returns its first operand, whatever that is.
static bool does_nothing(const TluBuilder *builder, const TluInstruction *it) {
    double b;
    if (tlu_primitive_arity(it->op) != 2 || !tlu_builder_literal(builder, it->operands[1], &b))
        return it->op == TLU_COPY;
    switch (it->op) {
    case TLU_MUL:
    case TLU_DIV: return b == 1;
    case TLU_SUB: return b == 0 && !signbit(b); // adding 0 would turn -0 into +0
    case TLU_MIN:
    case TLU_AT_MOST: return b == INFINITY;
    case TLU_MAX:
    case TLU_AT_LEAST: return b == -INFINITY;
    case TLU_GUARD: return !isnan(b);
    default: return false;
    }
}

// Whether every value of the second format is also a value of the first.
static bool holds(TluPrecision wide, TluPrecision narrow) {
    return wide == narrow || wide == TLU_F64 || (wide == TLU_F32 && narrow != TLU_F64);
}

TluRef tlu_emit(TluBuilder *builder, TluInstruction instruction) {
    instruction = fold_literals(builder, instruction);
    if (does_nothing(builder, &instruction)) {
        TluRef operand = instruction.operands[0];
        if (holds(instruction.precision, tlu_builder_at(builder, operand)->precision))
            return operand;
        instruction = (TluInstruction){TLU_COPY, instruction.precision, {operand}, 0};
    }
    // An instruction has padding, so its fields are copied into a key that has none.
    const TluRef *from = instruction.operands;
    double key[] = {instruction.op, instruction.precision, from[0], from[1],
                    from[2],        instruction.value};
    TluRef ref = tlu_number_of(builder->refs, key, sizeof key, builder->code->len);
    if (ref == builder->code->len)
        g_array_append_val(builder->code, instruction);
    return ref;
}

TluRef tlu_emit_input(TluBuilder *builder, uint32_t number) {
    return tlu_emit(builder, (TluInstruction){.op = TLU_INPUT, .operands = {number}});
}

TluRef tlu_emit_param(TluBuilder *builder, uint32_t number, TluPrecision precision) {
    return tlu_emit(builder, (TluInstruction){TLU_PARAM, precision, {number}, 0});
}

TluRef tlu_emit_literal(TluBuilder *builder, double value) {
    return tlu_emit(builder, literal(value));
}

TluRef tlu_emit1(TluBuilder *builder, TluPrimitive op, TluRef a) {
    return tlu_emit(builder, (TluInstruction){.op = op, .operands = {a}});
}

TluRef tlu_emit2(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b) {
    return tlu_emit(builder, (TluInstruction){.op = op, .operands = {a, b}});
}

TluRef tlu_emit_select(TluBuilder *builder, TluRef condition, TluRef yes, TluRef no) {
    return tlu_emit(builder, (TluInstruction){.op = TLU_SELECT, .operands = {condition, yes, no}});
}

TluRef tlu_emit_with(TluBuilder *builder, TluPrimitive op, TluRef a, double literal) {
    return tlu_emit2(builder, op, a, tlu_emit_literal(builder, literal));
}

TluRef tlu_emit_round(TluBuilder *builder, TluRef value, TluPrecision precision) {
    TluInstruction instruction = *tlu_builder_at(builder, value);
    // Rounding is folded into an unrounded instruction, so that it can run in float32 lanes.
    if (instruction.precision != TLU_F64 || tlu_primitive_arity(instruction.op) == 0)
        instruction = (TluInstruction){.op = TLU_COPY, .operands = {value}};
    instruction.precision = precision;
    return tlu_emit(builder, instruction);
}

TluRef tlu_emit_program(TluBuilder *builder, const TluProgram *program, const TluRef *inputs,
                        const TluRef *params) {
    g_autofree TluRef *refs = g_new0(TluRef, program->length);
    for (TluRef at = 0; at < program->length; at++) {
        TluInstruction it = program->code[at];
        if (it.op == TLU_INPUT || (it.op == TLU_PARAM && params)) {
            TluRef given = (it.op == TLU_INPUT ? inputs : params)[it.operands[0]];
            refs[at] = tlu_emit_round(builder, given, it.precision);
            continue;
        }
        for (int k = 0; k < tlu_primitive_arity(it.op); k++)
            it.operands[k] = refs[it.operands[k]];
        refs[at] = tlu_emit(builder, it);
    }
    return refs[program->length - 1];
}

TluProgram tlu_builder_finish(const TluBuilder *builder, TluArena *arena, TluRef result,
                              uint32_t inputs, uint32_t params) {
    g_autofree bool *live = g_new0(bool, (size_t)result + 1);
    uint32_t length = 0;
    live[result] = true;
    for (TluRef at = result + 1; at-- > 0; length += live[at]) {
        const TluInstruction *it = tlu_builder_at(builder, at);
        for (int k = 0; live[at] && k < tlu_primitive_arity(it->op); k++)
            live[it->operands[k]] = true;
    }

    g_autofree TluRef *moved = g_new0(TluRef, (size_t)result + 1);
    TluInstruction *code = tlu_new(arena, TluInstruction, length), *next = code;
    for (TluRef at = 0; at <= result; at++) {
        if (!live[at])
            continue;
        *next = *tlu_builder_at(builder, at);
        for (int k = 0; k < tlu_primitive_arity(next->op); k++)
            next->operands[k] = moved[next->operands[k]];
        moved[at] = (TluRef)(next++ - code);
    }
    return (TluProgram){code, length, inputs, params};
}
