// The elementwise ops that ezkl has. composites.c spells the others out in these.
#pragma once

#include "src/lower/ezkl/state.h"

void tlu_ezkl_elementwise(TluEzkl *self);

// Multiplies by a constant, and makes the product the node's output.
void tlu_ezkl_finish_scaled(TluEzkl *self, TluHeld x, TluValue *factor);
