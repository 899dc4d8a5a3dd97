// Finds the inputs that are attention masks. Exporters give them the type int64, which bounds
// nothing.
#pragma once

#include "src/ops/op.h"

// A number at or below minus this hides a logit. BERT's masks are -10000.
#define TLU_MASK_DEPTH 0x1p13

// Sets `is_mask` on the inputs of a graph that has been inferred.
void tlu_find_masks(TluGraph *graph);
