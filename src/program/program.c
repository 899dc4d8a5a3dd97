#include "src/program/program.h"

#include <math.h>

#include "src/program/elementary.h"

static bool is_sound(const TluProgram *program, TluRef at) {
    const TluInstruction *instruction = &program->code[at];
    if (instruction->op >= TLU_PRIMITIVES || instruction->precision >= TLU_PRECISIONS)
        return false;
    if (instruction->op == TLU_INPUT)
        return instruction->operands[0] < program->inputs;
    if (instruction->op == TLU_PARAM)
        return instruction->operands[0] < program->params;
    for (int k = 0; k < 3; k++)
        if (instruction->operands[k] >= (k < tlu_primitive_arity(instruction->op) ? at : 1))
            return false;
    return true;
}

bool tlu_program_check(const TluProgram *program, GError **error) {
    if (program->length == 0)
        return tlu_bad_input(error, "its program is empty");
    for (TluRef at = 0; at < program->length; at++)
        if (!is_sound(program, at))
            return tlu_bad_input(error, "instruction %u of its program is malformed", at);
    return true;
}

static double bitwise(TluPrimitive op, double a, double b) {
    if (!(fabs(a) < 0x1p53 && fabs(b) < 0x1p53))
        return NAN;
    int64_t x = (int64_t)a, y = (int64_t)b;
    return (double)(op == TLU_BIT_AND ? x & y : op == TLU_BIT_OR ? x | y : x ^ y);
}

#define APPLY(op, name, arity, result)                                                             \
    case op: return result;

double tlu_primitive_apply(TluPrimitive op, double a, double b, double c) {
    switch (op) {
        TLU_BASIC_PRIMITIVES(APPLY)
    default: return tlu_elementary_exact(op, a, b);
    }
}

double tlu_instruction_run(const TluInstruction *instruction, const double *inputs,
                           const double *params, const double *values) {
    const TluRef *from = instruction->operands;
    double value;
    switch (instruction->op) {
    case TLU_INPUT: value = inputs[from[0]]; break;
    case TLU_PARAM: value = params[from[0]]; break;
    case TLU_LITERAL: value = instruction->value; break;
    default:
        value =
            tlu_primitive_apply(instruction->op, values[from[0]], values[from[1]], values[from[2]]);
    }
    return tlu_round(value, instruction->precision);
}

double tlu_program_run(const TluProgram *program, const double *inputs, const double *params,
                       double *values) {
    for (TluRef at = 0; at < program->length; at++)
        values[at] = tlu_instruction_run(&program->code[at], inputs, params, values);
    return values[program->length - 1];
}

bool tlu_program_has_elementary(const TluProgram *program) {
    for (TluRef at = 0; at < program->length; at++)
        if (tlu_primitive_is_elementary(program->code[at].op))
            return true;
    return false;
}
