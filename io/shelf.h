// Wherever a plan's tables are kept: the spool while compiling, the artifact afterwards.
#pragma once

#include "src/tables/pack.h"
#include "src/tables/plan.h"

typedef struct TluShelf TluShelf;
struct TluShelf {
    // The bytes are valid until the next call.
    bool (*fetch)(TluShelf *shelf, const TluStored *table, TluPacked *packed, GError **error);
};
