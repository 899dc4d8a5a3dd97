// A function of two inputs that meet just once, in a sum or a product: g(u(a) + v(b)), say.
#pragma once

#include "src/forms/form.h"

// A term with more points than this is not evaluated at them all to find its form.
enum { TLU_MAX_TERM_POINTS = 1 << 17 };

// Each program has one input. Those that scale take the power of two as one more parameter.
typedef struct {
    TluFormKind kind; // TLU_SUM or TLU_PRODUCT
    bool is_quotient; // v is a rounded reciprocal, so the split is not exact
    bool is_chain;    // g uses no value twice, so intervals are sure to find its steps quickly
    TluProgram operands[TLU_MAX_INPUTS]; // u and v, which are real
    TluProgram terms[TLU_MAX_INPUTS];    // those scaled and rounded; the limit is a parameter too
    TluProgram outer;                    // g, of what the terms combine to, scaled
} TluJoin;

enum { TLU_JOIN_EXTRA_PARAMS = 2 }; // the power of two, and then the limit

// False if the program is no such function. The join's code belongs to `arena`.
bool tlu_join_split(TluArena *arena, const TluProgram *program, TluJoin *join);

// Intervals may never settle g, and its inputs are far more than the pairs. So a search of it is
// given up after this effort, which is a few times that of scanning the pairs.
static inline uint64_t tlu_join_max_effort(const TluRange *windows) {
    double pairs =
        (double)(windows[0].hi - windows[0].lo + 1) * (double)(windows[1].hi - windows[1].lo + 1);
    return (uint64_t)fmin(0x1p25 + 4 * pairs, 0x1p62);
}

// What the terms' result must be multiplied by, to be the operands'.
double tlu_join_unit(TluFormKind kind, const int *exponents);

// Whether g gives the same at -0 as at 0, which integers cannot tell apart. `params` are its own.
bool tlu_join_ignores_sign_of_zero(const TluJoin *join, const double *params);

// The same program with its two inputs exchanged.
TluProgram tlu_program_swapped(TluArena *arena, const TluProgram *program);
