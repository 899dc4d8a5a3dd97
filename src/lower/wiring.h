// How a plan's sites lie in the graph, for whoever would rebuild the model around its tables.
#pragma once

#include "src/lower/source.h"

// How an input of a site gets its x: from a source, and then through some layout ops.
typedef struct {
    const TluValue *source;
    const TluValue *const *moves; // their outputs, in order
    uint32_t move_count;
} TluSupply;

typedef enum {
    TLU_LEG_LOST,     // the model's own nodes must compute it
    TLU_LEG_SITE,     // a lookup on its supplies
    TLU_LEG_IDENTITY, // its one supply
    TLU_LEG_CONSTANT,
    TLU_LEG_LAYOUT, // of its child
    TLU_LEG_CONCAT, // of its children
} TluLegKind;

// Part of a traced integer's elements, as they lie at some tensor on the way back to the sources.
typedef struct {
    TluLegKind kind;
    const TluValue *value;    // whose shape it has
    const TluValue *through;  // the output of the layout op or Concat
    uint32_t first_child;     // children come after their parents; layout legs may share one
    const TluField *constant; // also what a Pad fills with
    uint32_t site;
    TluSupply supplies[TLU_MAX_INPUTS];
} TluLeg;

typedef struct {
    const TluLeg *legs; // the first is the whole integer; NULL unless the value was traced
    uint32_t leg_count;
    bool is_untabled; // it is a source, but the model's own node must compute it
} TluRoute;

typedef struct {
    TluEmitter emitter; // its arena holds all this, and is the caller's to free
    TluRoute *routes;   // for each value
    TluRange *proved;   // likewise: where a source lies whatever is assumed; NULL if nothing is
} TluWiring;
