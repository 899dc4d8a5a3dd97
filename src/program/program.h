// A scalar program: straight-line code in which each instruction reads earlier ones, and the last
// gives the result. Its inputs are a site's sources, and its parameters are a cell's constants.
#pragma once

#include <stdint.h>

#include "src/base/error.h"
#include "src/program/primitive.h"

// The index of an instruction in its program.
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

// Fails unless a program that was read from a file is safe to run.
bool tlu_program_check(const TluProgram *program, GError **error);

// Returns one instruction's exact value, given the values of the instructions before it.
double tlu_instruction_run(const TluInstruction *instruction, const double *inputs,
                           const double *params, const double *values);

// Returns the exact result, and leaves each instruction's value in `values`.
double tlu_program_run(const TluProgram *program, const double *inputs, const double *params,
                       double *values);

bool tlu_program_has_elementary(const TluProgram *program);

// Returns the exact float64 result. Elementary functions go through MPFR, and are slow.
double tlu_primitive_apply(TluPrimitive op, double a, double b, double c);
