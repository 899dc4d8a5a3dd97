// A join is a function of two inputs that meet just once, as in g(u(a) + v(b)) or g(u(a) * v(b)).
#pragma once

#include "src/forms/form.h"

// A term with more points than this is sampled, instead of being evaluated at every point.
enum { TLU_MAX_TERM_POINTS = 1 << 17 };

// The parts of a join, each a program of one input. `terms` and `outer` take extra parameters.
typedef struct {
    TluFormKind kind; // TLU_SUM or TLU_PRODUCT
    bool is_quotient; // v is a rounded reciprocal, so the split is not exact
    bool is_chain;    // g uses no value twice, so intervals are sure to find its steps quickly
    TluProgram operands[TLU_MAX_INPUTS]; // u and v, which are real-valued
    TluProgram terms[TLU_MAX_INPUTS];    // u and v scaled, clamped to a limit, and rounded
    TluProgram outer;                    // g of the combined terms, after scaling them back
} TluJoin;

enum { TLU_JOIN_EXTRA_PARAMS = 2 }; // the power of two to scale by, and then the limit

// Returns false if the program is not a join. The code of the parts belongs to `arena`.
bool tlu_join_split(TluArena *arena, const TluProgram *program, TluJoin *join);

// Intervals may never settle g, which has far more inputs than there are pairs. So a search of g is
// abandoned after this effort, which is a few times that of scanning all the pairs.
static inline uint64_t tlu_join_max_effort(const TluRange *windows) {
    double pairs =
        (double)(windows[0].hi - windows[0].lo + 1) * (double)(windows[1].hi - windows[1].lo + 1);
    return (uint64_t)fmin(0x1p25 + 4 * pairs, 0x1p62);
}

// Returns the factor that turns the combined terms back into the combined operands.
double tlu_join_unit(TluFormKind kind, const int *exponents);

// Whether g(-0) equals g(0), since integers cannot tell those apart. `params` are g's parameters.
bool tlu_join_ignores_sign_of_zero(const TluJoin *join, const double *params);

// Returns a copy of the program with its two inputs exchanged.
TluProgram tlu_program_swapped(TluArena *arena, const TluProgram *program);
