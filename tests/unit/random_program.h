// Seeded random programs, for property tests.
#pragma once

#include "src/program/builder.h"

enum { RANDOM_PARAMS = 2 };

// A float DAG on scaled inputs that ends in a quantizer, as a site's program does. `params` gets
// RANDOM_PARAMS values for it.
TluProgram random_program(GRand *random, TluArena *arena, uint32_t inputs, double reach,
                          double *params);

// The program as text, valid until the next call, for a failure's message.
const char *program_text(const TluProgram *program);
