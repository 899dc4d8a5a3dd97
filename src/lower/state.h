// What one pass of the partition knows so far.
#pragma once

#include "src/lower/cuts.h"
#include "src/lower/source.h"
#include "src/program/interval.h"
#include "src/sizing/sizing.h"

// Where a value that varies comes from.
typedef enum {
    TLU_FLOW_EDGE, // float inputs of the model alone
    TLU_FLOW_LIVE, // sources, by ops that a table can stand for
    TLU_FLOW_LOST, // a node that has no table
} TluFlow;

typedef struct {
    TluFlow flow;
    bool is_anchor;            // an elementwise subgraph reaches back no further
    bool has_range;            // a user gave one for its source
    bool is_visited;           // some output depends on it
    bool is_rescalable;        // it is an accumulator with no offset, perhaps clamped
    bool ends_site;            // a site was traced back from it, even if that was then skipped
    bool is_skipped;           // its node, or a site that ends at it, is a skipped layer
    float paths;               // of a float: how many lead back through Concats to integers
    const TluInterval *bounds; // of a value that is not live, if a user's range leads to any
    const TluShape *last_axes; // of a value of unknown rank, as far as its making shows them
} TluFacts;

typedef struct {
    TluEmitter emitter;
    TluPlan *plan;
    TluCuts *cuts;
    TluSizer *sizer;
    GHashTable
        *clamped;     // by name, the sites of a plan with clamps whose assumptions this one drops
    GHashTable *kept; // by name, sites that have a table even where they are the identity
    TluFacts *facts;  // for each value
    uint64_t points;  // of the sites so far
    uint64_t cells, entries;  // likewise
    uint64_t traced;          // nodes, each counted for every site that it is part of
    uint64_t concat_operands; // of the nodes visited
    bool is_stale;            // a cut was made behind the pass, so it must be made again
    // A few small constants can make millions of cells. The first pass only counts those of a large
    // site, so that a model past the limit is refused before it has taken minutes and gigabytes.
    bool only_counts_large_sites, has_large_site;
} TluPartition;
