// What a search may put into each input of the net.
#pragma once

#include "src/exec/executor.h"

typedef enum {
    TLU_REAL_INPUT,
    TLU_WHOLE_INPUT,
    TLU_TOKEN_INPUT, // indices of a gather
    TLU_ONE_HOT_INPUT,
    TLU_STATE_INPUT, // it keeps its initial value, since no one call can choose it
} TluInputKind;

typedef struct {
    const TluNetNode *node;
    TluInputKind kind;
    double lo, hi;         // every assumption holds for elements from here to there
    double first, last;    // the part of that in which the net's integers change
    const GArray *gathers; // the ids, as uint32_t, of those that take its elements in their order
} TluInputSpace;

// One for each input. The executor must want all nodes.
const TluInputSpace *tlu_input_spaces(TluArena *arena, const TluExecutor *executor, GError **error);

// The nearest value that the input's type holds.
double tlu_input_round(const TluInputSpace *space, double x);
