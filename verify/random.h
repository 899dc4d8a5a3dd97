// Seeded random programs, for `selftest` and the property tests.
#pragma once

#include "src/program/builder.h"

enum { TLU_RANDOM_PARAMS = 2 };

// Returns a random float computation on scaled inputs that ends in a quantizer, as a site's program
// does. It writes TLU_RANDOM_PARAMS values for it to `params`.
TluProgram tlu_random_program(GRand *random, TluArena *arena, uint32_t inputs, double reach,
                              double *params);
