// Where sites end. An integer is cut, and so becomes a source, if anything needs it other than one
// elementwise function of a single source. That follows from the graph's structure alone.
#pragma once

#include "src/ops/op.h"

typedef struct TluCuts TluCuts;

TluCuts *tlu_cuts_new(TluArena *arena, const TluGraph *graph, bool fuses);

// Whether a site can end at this value: an integer, other than a bool, that is newly computed.
bool tlu_is_integer_result(const TluValue *value);

bool tlu_cuts_has(const TluCuts *cuts, const TluValue *value);

// Returns whether the cut is new.
bool tlu_cuts_add(TluCuts *cuts, const TluValue *value);

// Adds the cuts that follow from those made so far. Returns whether there were any.
bool tlu_cuts_settle(TluCuts *cuts);

// Whether an elementwise node's operands come from different sources.
bool tlu_cuts_is_join(const TluCuts *cuts, const TluNode *node);

// The constant of an elementwise node that has a number for each position, or NULL.
TluValue *tlu_positional_operand(const TluGraph *graph, const TluNode *node);
