// A program compiled for the accumulator machine (machine.c), which holds a tile of inputs in
// vector registers and applies each step to all of them. Only values that are needed again later
// go to memory, in slots that stay in L1.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

// A step is a primitive on the accumulator and its operands, or one of these.
enum {
    TLU_STEP_LOAD = TLU_OPCODES, // the accumulator takes operand `a`
    TLU_STEP_STORE,              // slot `a` takes the accumulator
    TLU_STEP_CONVERT,            // to the step's lanes from the other kind
    TLU_STEP_CALL,               // primitive `b`, out of line, on the accumulator and slot `a`
    TLU_STEP_ROUND,              // to precision `b`, out of line
    TLU_STEP_END,
};

// A step's code is its op, shifted, and these.
enum {
    TLU_WIDE = 0,     // float64 lanes
    TLU_NARROW = 1,   // float32 lanes: twice as many a register
    TLU_CONSTANT = 2, // operand `a` is a constant and not a slot
};
#define TLU_STEP_CODE(op, flags) ((op) << 2 | (flags))

typedef struct {
    uint32_t code;
    uint32_t a, b;
} TluStep;

typedef struct {
    const TluStep *steps;
    uint32_t length, slots;
    // Constant k is instruction k of the program, a literal or a parameter.
} TluTape;

// `narrow_inputs` promises that float32 holds every input exactly.
TluTape tlu_tape_compile(TluArena *arena, const TluProgram *program, bool narrow_inputs);
