// The bounds of a net: an array beside it, which one pass fills in the order of its nodes.
#pragma once

#include "src/net/op.h"

typedef struct {
    TluArena *arena;
    const TluNet *net;
    const TluPlan *plan;
    bool believes_ranges; // that the user gave; a site's declared outputs rest on them regardless
    GArray *bounds;       // TluBounds, for each node so far
    TluFieldStore fields;
    TluReaders readers; // none at first
} TluNetBounds;

// Starts with no node bounded. All that it finds belongs to `arena`.
TluNetBounds tlu_net_bounds_start(TluArena *arena, const TluNet *net, const TluPlan *plan,
                                  bool believes_ranges);

// Bounds the nodes that it has not yet. The net must have its weights, and may still be growing.
bool tlu_net_bounds_extend(const TluNetBounds *self, GError **error);

// For a node of integers. A constant's bounds are its elements, merged along `axes`.
TluBounds tlu_net_bounds_of(const TluNetBounds *self, const TluNetNode *node, TluAxes axes);

// Appends a sentence, which `faults` then owns, for each site whose cells do not have exactly the
// bounds of its operands as their domains.
void tlu_net_bounds_compare(const TluNetBounds *self, GPtrArray *faults);
