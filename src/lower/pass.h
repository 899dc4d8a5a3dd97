// One pass in graph order gives each value a source if it has one, and traces a site back from each
// integer that is cut. Domains thus flow forward from what each site declares.
#pragma once

#include "src/lower/assume.h"

typedef struct {
    TluPartition partition;
    TluAssumed *assumed;
    const bool *is_tail; // from tlu_find_tail
    bool has_said_dynamic;
} TluPass;

// Whether it quantizes by a scale that is found at run time. It may be NULL.
bool tlu_node_is_dynamic(const TluNode *node);

// Whether a float input is taken to hold whole numbers.
bool tlu_is_assumed_integer(const TluValue *input, const TluSettings *settings);

// Fills the partition's plan. A node that can have no table is listed there, and is no error.
bool tlu_pass_run(TluPass *pass, GError **error);
