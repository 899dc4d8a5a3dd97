// A program compiled for the accumulator machine (machine.c), which holds a tile of inputs in
// vector registers and applies each uop to all of them. Only values that are needed again later
// go to memory, in slots that stay in L1.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

// A uop is a primitive on the accumulator and its operands, or one of these.
enum {
    TLU_UOP_LOAD = TLU_OPCODES, // the accumulator takes operand `a`
    TLU_UOP_STORE,              // slot `a` takes the accumulator
    TLU_UOP_CONVERT,            // to the uop's lanes from the other kind
    TLU_UOP_CALL,               // primitive `b`, out of line, on the accumulator and slot `a`
    TLU_UOP_ROUND,              // to precision `a`, out of line
    TLU_UOP_END,
};

// A uop's code is its op, shifted, and these.
enum {
    TLU_WIDE = 0,     // float64 lanes
    TLU_NARROW = 1,   // float32 lanes: twice as many a register
    TLU_CONSTANT = 2, // operand `a` is a constant and not a slot
};
#define TLU_UOP_CODE(op, flags) ((op) << 2 | (flags))

typedef struct {
    uint32_t code;
    uint32_t a, b;
} TluUop;

typedef struct {
    const TluUop *uops;
    uint32_t length, slots;
    // Constant k is instruction k of the program, a literal or a parameter.
} TluTape;

// `narrow_inputs` promises that float32 holds every input exactly.
TluTape tlu_tape_compile(TluArena *arena, const TluProgram *program, bool narrow_inputs);
