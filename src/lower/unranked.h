// A tensor of unknown rank, as after an unknown op, still has channels, since the constants and
// weights that it meets show its last axes. Shape inference cannot compare those, so they are
// followed here.
#pragma once

#include "src/lower/state.h"

// Refuses an elementwise node whose operands' last axes disagree, and notes its result's.
bool tlu_unranked_check(TluPartition *partition, const TluNode *node, GError **error);
