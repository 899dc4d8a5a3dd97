// The domains of the integer arithmetic that fixed point does between its sites.
#pragma once

#include "src/lower/source.h"

// For a node of the kind TLU_OP_EXACT. An error of TLU_UNSUPPORTED says why it has none.
const TluSource *tlu_source_exact(const TluRanges *ranges, const TluNode *node, GError **error);
