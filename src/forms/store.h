// Wherever a plan's tables are kept: the spool while compiling, the artifact afterwards.
#pragma once

#include "src/forms/form.h"
#include "src/tables/pack.h"
#include "src/tables/plan.h"

typedef struct TluShelf TluShelf;
struct TluShelf {
    // The bytes are valid until the next call.
    bool (*fetch)(TluShelf *shelf, const TluStored *table, TluPacked *packed, GError **error);
};

// Expands one of the plan's tables. Fails unless it has the hash that the plan records.
bool tlu_shelf_read(const TluPlan *plan, TluShelf *shelf, uint32_t number, TluPacker *packer,
                    TluTable *table, GError **error);

// The same for a cell of a form site. The form's arrays belong to `arena`.
bool tlu_shelf_read_form(TluArena *arena, const TluPlan *plan, TluShelf *shelf, const TluSite *site,
                         uint32_t cell, TluForm *form, GError **error);

// The first of those tests, of every table.
bool tlu_shelf_check(const TluPlan *plan, TluShelf *shelf, GError **error);
