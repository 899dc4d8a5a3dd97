#include "src/forms/join.h"

#include "src/program/builder.h"

enum { BOTH = 3 }; // a mask of the inputs that a value depends on, with one bit for each

// Returns where the inputs meet, or NULL unless that is a single + - * or /. Sets each
// instruction's mask in `inputs`, and clears `is_chain` if one reads two values that depend on
// both.
static const TluInstruction *find_meeting(const TluProgram *program, uint8_t *inputs,
                                          bool *is_chain) {
    const TluInstruction *meeting = NULL;
    for (TluRef at = 0; at < program->length; at++) {
        const TluInstruction *it = &program->code[at];
        int reads[BOTH + 1] = {0}; // how many operands have each mask
        inputs[at] = it->op == TLU_INPUT ? 1 << it->operands[0] : 0;
        for (int k = 0; k < tlu_primitive_arity(it->op); k++) {
            inputs[at] |= inputs[it->operands[k]];
            reads[inputs[it->operands[k]]]++;
        }
        *is_chain &= reads[BOTH] <= 1;
        if (inputs[at] != BOTH || !(reads[1] || reads[2]))
            continue;
        if (meeting || it->op < TLU_ADD || it->op > TLU_DIV)
            return NULL;
        meeting = it;
    }
    return inputs[program->length - 1] == BOTH ? meeting : NULL;
}

static void split_term(TluArena *arena, const TluProgram *program, const TluInstruction *meeting,
                       int side, TluProgram *operand, TluProgram *term) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluProgram before = {program->code, meeting->operands[side] + 1, 2, program->params};
    TluRef x = tlu_emit_input(builder, 0),
           u = tlu_emit_program(builder, &before, (TluRef[]){x, x}, NULL);
    if (side && meeting->op == TLU_SUB)
        u = tlu_emit1(builder, TLU_NEG, u);
    if (side && meeting->op == TLU_DIV)
        u = tlu_emit2(builder, TLU_DIV, tlu_emit_literal(builder, 1), u);
    *operand = tlu_builder_finish(builder, arena, u, 1, program->params);
    TluRef limit = tlu_emit_param(builder, program->params + 1, TLU_F64);
    u = tlu_emit2(builder, TLU_MUL, u, tlu_emit_param(builder, program->params, TLU_F64));
    u = tlu_emit2(builder, TLU_MAX, u, tlu_emit1(builder, TLU_NEG, limit));
    u = tlu_emit1(builder, TLU_RINT, tlu_emit2(builder, TLU_MIN, u, limit));
    *term = tlu_builder_finish(builder, arena, u, 1, program->params + TLU_JOIN_EXTRA_PARAMS);
}

// The meeting becomes an input. The code before it is then dead, and the builder drops it.
static TluProgram split_outer(TluArena *arena, const TluProgram *program,
                              const TluInstruction *meeting) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = tlu_emit_input(builder, 0);
    x = tlu_emit2(builder, TLU_MUL, x, tlu_emit_param(builder, program->params, TLU_F64));
    TluInstruction *code = tlu_arena_copy(arena, program->code, program->length, sizeof *code);
    code[meeting - program->code] = (TluInstruction){TLU_INPUT, .precision = meeting->precision};
    x = tlu_emit_program(builder, &(TluProgram){code, program->length, 2, program->params},
                         (TluRef[]){x, x}, NULL);
    return tlu_builder_finish(builder, arena, x, 1, program->params + TLU_JOIN_EXTRA_PARAMS);
}

bool tlu_join_split(TluArena *arena, const TluProgram *program, TluJoin *join) {
    g_autofree uint8_t *inputs = g_new0(uint8_t, program->length);
    bool is_chain = true;
    const TluInstruction *meeting = find_meeting(program, inputs, &is_chain);
    if (!meeting)
        return false;
    *join = (TluJoin){.kind = meeting->op <= TLU_SUB ? TLU_SUM : TLU_PRODUCT,
                      .is_quotient = meeting->op == TLU_DIV,
                      .is_chain = is_chain,
                      .outer = split_outer(arena, program, meeting)};
    for (int side = 0; side < 2; side++) {
        int input = inputs[meeting->operands[side]] >> 1;
        split_term(arena, program, meeting, side, &join->operands[input], &join->terms[input]);
    }
    return true;
}

double tlu_join_unit(TluFormKind kind, const int *exponents) {
    return ldexp(1, kind == TLU_SUM ? -exponents[0] : -exponents[0] - exponents[1]);
}

bool tlu_join_ignores_sign_of_zero(const TluJoin *join, const double *params) {
    g_autofree double *values = g_new0(double, join->outer.length);
    return tlu_program_run(&join->outer, &(double){0.0}, params, values) ==
           tlu_program_run(&join->outer, &(double){-0.0}, params, values);
}

TluProgram tlu_program_swapped(TluArena *arena, const TluProgram *program) {
    TluInstruction *code = tlu_arena_copy(arena, program->code, program->length, sizeof *code);
    for (TluInstruction *it = code; it < code + program->length; it++)
        it->operands[0] ^= it->op == TLU_INPUT;
    return (TluProgram){code, program->length, program->inputs, program->params};
}
