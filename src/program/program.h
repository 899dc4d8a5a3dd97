// A scalar program: straight-line code in which each instruction reads earlier ones, and the last
// gives the result. Its inputs are a site's sources, and its parameters are a cell's constants.
#pragma once

#include <stdint.h>

#include "src/base/error.h"
#include "src/program/primitive.h"

// An instruction's place in its program.
typedef uint32_t TluRef;

typedef struct {
    uint8_t op;        // TluPrimitive
    uint8_t precision; // TluPrecision
    TluRef operands[3];
    double value;
} TluInstruction;

typedef struct {
    const TluInstruction *code;
    uint32_t length;
    uint32_t inputs;
    uint32_t params;
} TluProgram;

// Fails unless a program from outside is safe to run.
bool tlu_program_check(const TluProgram *program, GError **error);

// One instruction's exact value, given those of the instructions before it.
double tlu_instruction_run(const TluInstruction *instruction, const double *inputs,
                           const double *params, const double *values);

// The exact result. Leaves each instruction's value in `values`.
double tlu_program_run(const TluProgram *program, const double *inputs, const double *params,
                       double *values);

bool tlu_program_has_elementary(const TluProgram *program);
