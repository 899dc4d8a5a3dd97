// Rewrites a program into one that kernels can run with estimated elementary functions.
//
// Each estimate becomes a lower and an upper bound, and both are carried to the end by interval
// rules spelt in ordinary primitives. Where they meet, that is the exact result. Anywhere else the
// new program gives NaN, and the caller asks the exact evaluator.
#pragma once

#include "src/base/arena.h"
#include "src/program/program.h"

typedef struct {
    // Whatever depends on no input is hoisted: parameter k is the value of the original's
    // instruction k.
    TluProgram program;
    bool *is_hoisted; // for each instruction of the original
    bool estimates;   // whether a NaN may mean "undecided"
} TluBracket;

// A fast bracket gives up on an input as soon as its bounds round to different float32 values.
// That is rare, and lets it carry one value from there on in place of two.
TluBracket tlu_bracket(TluArena *arena, const TluProgram *original, bool is_fast);
