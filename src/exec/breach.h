// Says which range or domain some samples have left, in the model's own names and units.
#pragma once

#include "src/net/op.h"

typedef struct {
    TluOutlier first;
    int64_t first_sample, samples;
    const char *tensor, *sentence;
} TluBreach;

// Gives the two ends of all that the user gave for the tensor, if there is any. A range with no
// name is for the only input.
bool tlu_given_range(const TluNet *net, const TluPlan *plan, const char *tensor, double *ends);

// Whether it leaves a range that the user gave, and not just one that follows from those.
bool tlu_outlier_breaks_given(const TluNet *net, const TluPlan *plan, const TluOutlier *outlier);

// Sets the last two members from the others. `samples` is how many were run.
void tlu_breach_describe(TluArena *arena, const TluNet *net, const TluPlan *plan, int64_t samples,
                         TluBreach *breach);
