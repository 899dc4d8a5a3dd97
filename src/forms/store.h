// A table store keeps a plan's tables. It is the spool while compiling, and the artifact
// afterwards.
#pragma once

#include "src/forms/form.h"
#include "src/tables/pack.h"
#include "src/tables/plan.h"

typedef struct TluTableStore TluTableStore;
struct TluTableStore {
    // The bytes are valid until the next call.
    bool (*fetch)(TluTableStore *store, const TluStored *table, TluPacked *packed, GError **error);
};

// Reads and decompresses one of the plan's tables. Fails unless it has the recorded hash.
bool tlu_store_read(const TluPlan *plan, TluTableStore *store, uint32_t number, TluPacker *packer,
                    TluTable *table, GError **error);

// Does the same for the form of one cell. The form's arrays belong to `arena`.
bool tlu_store_read_form(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                         const TluSite *site, uint32_t cell, TluForm *form, GError **error);

// Fails unless every table has the hash that the plan records.
bool tlu_store_check(const TluPlan *plan, TluTableStore *store, GError **error);
