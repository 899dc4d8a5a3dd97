// What the stages of an integer kernel add to a plan, beside their sites and arithmetic.
#pragma once

#include "src/lower/state.h"

// Lists a risk if a value inside the stage can leave its register, or a premise if --limit-bits
// says that the register is wide enough.
bool tlu_stage_check_registers(const TluPartition *partition, const TluNode *node, GError **error);

// The source of a `Within`. Its premise or its risk is listed if it narrows anything.
const TluSource *tlu_stage_assume(const TluPartition *partition, const TluNode *node,
                                  GError **error);

// The stage's ideal function, with the parameters that its site has.
TluProgram tlu_stage_ideal(TluArena *arena, const TluNode *node);
