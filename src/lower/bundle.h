// A bundle is a list of fields that cross layout ops together. Moving every field across every op
// would be quadratic in a long chain. So older fields stay where they are, in a batch, and one
// field of their places is moved for them.
#pragma once

#include "src/graph/field.h"

typedef struct TluBatch TluBatch;

// Bundles share their parts, so copying one is cheap.
typedef struct {
    const TluField **moving; // the places in `batch`, if there is one, and then the latest fields
    uint32_t moving_count;
    uint32_t count; // of all the fields
    const TluBatch *batch;
} TluBundle;

// Restates a field in another frame. NULL if it has no form there.
typedef const TluField *(*TluRestate)(TluArena *arena, const TluField *field, const void *how);

void tlu_bundle_add(TluArena *arena, TluBundle *bundle, const TluField *const *fields,
                    uint32_t count);

// Returns false, and changes nothing, if some field cannot be restated.
bool tlu_bundle_move(TluArena *arena, TluBundle *bundle, TluRestate restate, const void *how);

// The same fields with no batch, so that all are in the present frame.
TluBundle tlu_bundle_unpack(TluArena *arena, TluBundle bundle);

// It may return false for two that hold the same fields in different batches.
bool tlu_bundle_equal(const TluBundle *a, const TluBundle *b);
