// Tells a divisor that only rounding takes to 0, which can be repaired, from a true pole.
#pragma once

#include "src/lower/ezkl/state.h"

// Sets `sign` and `is_inverted` in the facts of each value.
void tlu_ezkl_find_signs(TluEzkl *self);
