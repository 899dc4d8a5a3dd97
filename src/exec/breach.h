// Says which range or domain some samples have left, in the model's own names and units.
#pragma once

#include "src/net/op.h"

typedef struct {
    TluOutlier first;
    int64_t first_sample, samples;
    const char *tensor, *sentence;
} TluBreach;

// Sets the last two members from the others. `samples` is how many were run.
void tlu_breach_describe(TluArena *arena, const TluNet *net, const TluPlan *plan, int64_t samples,
                         TluBreach *breach);
