// A tape is a program compiled to micro-ops for the accumulator machine (machine.c). The machine
// holds a tile of inputs in vector registers, and applies each micro-op to all of them. Only values
// that are needed again go to memory, in slots that stay in the L1 cache.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

// A micro-op applies a primitive to the accumulator and its operands, or is one of these.
enum {
    TLU_UOP_LOAD = TLU_OPCODES, // loads operand `a` into the accumulator
    TLU_UOP_STORE,              // stores the accumulator in slot `a`
    TLU_UOP_CONVERT,            // converts to this micro-op's lane format from the other
    TLU_UOP_CALL,               // calls primitive `b` on the accumulator and slot `a`
    TLU_UOP_ROUND,              // rounds to precision `a`, in a call
    TLU_UOP_END,
    TLU_UOP_ESTIMATE, // jumps over the next `b` micro-ops, a rescale of input `a`, if it can tell
                      // their result
};

// A micro-op's code is its op, shifted left, combined with these flags.
enum {
    TLU_WIDE = 0,     // float64 lanes
    TLU_NARROW = 1,   // float32 lanes, of which a register holds twice as many
    TLU_CONSTANT = 2, // operand `a` numbers a literal or parameter instruction, not a slot
};
#define TLU_UOP_CODE(op, flags) ((op) << 2 | (flags))

typedef struct {
    uint32_t code;
    uint32_t a, b;
} TluUop;

// Most sites begin by rescaling an accumulator x, perhaps through a Relu. In float32, but for the
// product:
//
//     clamp(rint(max(x * factor, floor) / divisor) + zero, lo, hi)
typedef enum {
    TLU_RESCALE_FACTOR,
    TLU_RESCALE_FLOOR,
    TLU_RESCALE_DIVISOR,
    TLU_RESCALE_ZERO,
    TLU_RESCALE_LO,
    TLU_RESCALE_HI,
    TLU_RESCALE_CONSTANTS
} TluRescaleConstant;

typedef struct {
    const TluUop *uops;
    uint32_t length, slots;
    // If it begins with a rescale, the micro-op that holds each constant. That of the floor may be
    // NULL.
    const TluUop *rescale[TLU_RESCALE_CONSTANTS];
} TluTape;

// `narrow_inputs` promises that float32 holds every input exactly.
TluTape tlu_tape_compile(TluArena *arena, const TluProgram *program, bool narrow_inputs);
