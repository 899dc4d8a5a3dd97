// tract merges equal constants into one node, and ezkl rounds a constant differently when that node
// has several readers. So what happens to one constant depends on all the others.
#pragma once

#include "src/ops/op.h"

typedef struct {
    uint32_t uses, uses_as_bias;
    int bias_scale; // at which the first convolution rounded it, or -1
} TluConstantUses;

// Counts the uses of each distinct float constant. The table belongs to the graph.
GHashTable *tlu_ezkl_count_constants(TluGraph *graph);

// The counts for all the constants that have the elements of this one.
TluConstantUses *tlu_ezkl_uses(TluGraph *graph, GHashTable *constants, TluValue *constant);
