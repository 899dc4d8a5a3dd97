// Which elementwise nodes of a float graph are fused into lookups.
#pragma once

#include "src/ops/op.h"

typedef struct {
    TluValue *start; // if it lies in a lookup, that lookup's input
    TluValue *root;  // from which its consumers see it follow, element by element: perhaps itself
    uint32_t uses;   // by nodes, and as an output
    uint32_t depth;  // in nodes from its root
    bool is_needed;  // as an integer
    bool feeds_nonlinear;
} TluGroup;

// One for each value. `is_nonlinear` says which nodes call for a table. The caller frees them.
TluGroup *tlu_groups_find(const TluGraph *graph, bool (*is_nonlinear)(const TluNode *), bool fuses);

// Whether integer arithmetic cannot compute the elementwise node.
bool tlu_node_is_nonlinear(const TluNode *node);

// The n for which the node is x^n and is done by multiplying, or else 0.
int tlu_node_small_power(const TluNode *node);
