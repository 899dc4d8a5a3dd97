// Rewrites a program into a bracket, which kernels can run with estimated elementary functions.
//
// Each estimate becomes a lower and an upper bound. Interval rules, written in the usual
// primitives, carry both to the end. Where the bounds meet, they are the exact result. Elsewhere
// the bracket gives NaN, and the caller must use the exact evaluator.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

typedef struct {
    // Instructions that depend on no input are hoisted out of it: its parameter k is the value of
    // the original's instruction k.
    TluProgram program;
    bool *is_hoisted; // for each instruction of the original
    bool estimates;   // whether a NaN may mean "undecided"
} TluBracket;

// A fast bracket gives up on an input as soon as its bounds round to different float32 values. That
// is rare, and from there on the bracket can carry one value instead of two.
TluBracket tlu_bracket(TluArena *arena, const TluProgram *original, bool is_fast);
