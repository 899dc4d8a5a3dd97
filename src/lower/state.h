// The state of one pass that cuts a graph into sites, shared by the files of the lowering.
#pragma once

#include "src/lower/cuts.h"
#include "src/lower/source.h"
#include "src/lower/subnet/tolerance.h"
#include "src/program/interval.h"
#include "src/sizing/sizing.h"

// Where a value that is not a constant comes from.
typedef enum {
    TLU_FLOW_EDGE, // only from the model's float inputs
    TLU_FLOW_LIVE, // from sources, through ops that a site can stand for
    TLU_FLOW_LOST, // from a skipped node, or from the float tail
} TluFlow;

typedef struct {
    TluFlow flow;
    bool is_anchor; // the elementwise nodes of a site are followed back no further than this

    bool has_range;        // the user gave a range for its source
    bool is_visited;       // some output depends on it
    bool is_rescalable;    // it is an accumulator with no offset, perhaps clamped
    bool ends_site;        // a site was traced back from it, even if that site was then skipped
    bool joins_constant;   // its node reads a positional constant as a source
    bool is_skipped;       // its node, or a site that ends at it, is a skipped layer
    bool can_wrap;         // its node is a stage in which a value can leave its register
    double least_divisor;  // of a quotient, while the net has other means for a divisor of 0
    float paths;           // how many paths lead back from a float, through Concats, to integers
    const TluValue *input; // the first input of the model that it comes from, for messages
    const TluInterval *bounds; // of a value that is not live, if the user's ranges give it any
    const TluInterval *range;  // of a live float, once a subnet has asked
    const TluSource *fine; // integers that a subnet has made for a live float that has no source
    double fine_tolerance; // that they were made for
    const TluShape *last_axes; // of a value of unknown rank, as far as its operands show them
} TluFacts;

typedef struct TluAssumed TluAssumed;

typedef struct {
    TluEmitter emitter;
    TluPlan *plan;
    TluCuts *cuts;
    TluSizer *sizer;
    TluAssumed *assumed;
    TluFacts *facts;       // for each value
    const bool *is_tail;   // for each node
    TluDemand *demands;    // for each value
    GHashTable *envelopes; // the TluEnvelope of each node of the net that a normalizer makes

    // In the pass that drops the user's ranges: the sites of the plan that has them, if any clamps.
    GHashTable *clamped;
    GHashTable *kept; // the names of sites that get a table even where they are the identity
    // Totals so far, for the limits. A node is traced once for each site that it is part of.
    uint64_t points, cells, entries, traced, concat_operands;
    bool is_stale; // a value that was already visited has been cut, so the pass must be redone
    bool has_said_dynamic; // dynamic quantization has been listed as a reason to skip
    // A few small constants can make millions of cells. The first pass only counts those of a large
    // site, so that a model past the limit is refused before it has taken minutes and gigabytes.
    bool only_counts_large_sites, has_large_site;
} TluPartition;
