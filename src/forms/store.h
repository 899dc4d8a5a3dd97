// Wherever a plan's tables are kept: the spool while compiling, the artifact afterwards.
#pragma once

#include "src/forms/form.h"
#include "src/tables/pack.h"
#include "src/tables/plan.h"

typedef struct TluTableStore TluTableStore;
struct TluTableStore {
    // The bytes are valid until the next call.
    bool (*fetch)(TluTableStore *store, const TluStored *table, TluPacked *packed, GError **error);
};

// Expands one of the plan's tables. Fails unless it has the hash that the plan records.
bool tlu_store_read(const TluPlan *plan, TluTableStore *store, uint32_t number, TluPacker *packer,
                    TluTable *table, GError **error);

// The same for a cell of a form site. The form's arrays belong to `arena`.
bool tlu_store_read_form(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                         const TluSite *site, uint32_t cell, TluForm *form, GError **error);

// The first of those tests, of every table.
bool tlu_store_check(const TluPlan *plan, TluTableStore *store, GError **error);
