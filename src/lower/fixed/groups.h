// Which elementwise nodes of a float graph are fused into lookups.
#pragma once

#include "src/ops/op.h"

// Each value of the float graph has one of these.
typedef struct {
    const TluNode *producer; // in the float graph; lowering gives the value another
    TluValue *start;         // if it is computed in a lookup, that lookup's input
    TluValue *root;          // where a lookup that reads it would start, which may be itself
    uint32_t uses;           // by nodes, and as an output
    uint32_t depth;          // the number of nodes from its root
    bool is_needed;          // something outside its lookup reads it, so it needs an integer
    bool feeds_nonlinear;    // it leads to a non-linear op in the same lookup
} TluGroup;

// `is_nonlinear` says which nodes need a table. The caller frees the array.
TluGroup *tlu_groups_find(const TluGraph *graph, bool (*is_nonlinear)(const TluNode *), bool fuses);

// Whether the elementwise node is more than sums, products and selections.
bool tlu_node_is_nonlinear(const TluNode *node);

// Returns n if the node is x^n and n is small enough to compute by multiplying, and else 0.
int tlu_node_small_power(const TluNode *node);
