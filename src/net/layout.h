// The net's layout ops as the moves that src/graph/layout.h carries out.
#pragma once

#include "src/graph/layout.h"
#include "src/net/net.h"

// For a reshape, a transpose, a take or a gather.
const TluLayout *tlu_net_layout(TluArena *arena, const TluNetNode *node);
