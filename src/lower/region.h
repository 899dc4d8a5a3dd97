// A region is the elementwise nodes behind a value, back to the nearest anchors, as one program.
#pragma once

#include "src/lower/state.h"

typedef struct {
    TluProgram program;      // input k is the value of anchor k, and parameter k is field k
    const TluField **fields; // its constants that vary from element to element
    TluValue *anchors[TLU_MAX_INPUTS];
    GPtrArray *nodes;          // in an order in which they can run
    GPtrArray *first_integers; // the integers inside it that follow from no other of them
    const TluNode *join;       // the first node where two anchors meet
} TluRegion;

// Fails, as unsupported, if there are more than two anchors; everything but the program is still
// set. The region of an anchor is empty.
bool tlu_region_lower(const TluPartition *partition, TluValue *result, TluRegion *region,
                      GError **error);

// A literal if the field is uniform, else the next parameter, with the field added to `fields`.
TluRef tlu_emit_field(TluBuilder *builder, GPtrArray *fields, const TluField *field);
