// What a finished pass has learnt of each node, for the plan.
#pragma once

#include "src/lower/state.h"

// Fills the plan's `nodes`.
void tlu_list_nodes(const TluPartition *partition);

// Fills the plan's `risks`.
void tlu_list_risks(const TluPartition *partition);

// What a graph in fixed point needs of ezkl's settings.
typedef struct {
    TluRange lookups; // holds 0, and every lookup's input
    double reach;     // the largest magnitude that is decomposed
} TluEzklNeeds;

TluEzklNeeds tlu_ezkl_needs(const TluEmitter *emitter);
