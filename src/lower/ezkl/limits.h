// The range checks of ezkl's circuits. It compares, divides and takes roots by writing numbers in
// digits, of which there are only so many, and all its tables cover one range.
#pragma once

#include "src/lower/state.h"

// Fills the plan's `risks` and `ezkl_needs`, at the end of a pass.
void tlu_ezkl_check(const TluPartition *partition);
