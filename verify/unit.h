// A unit is the task that builds tables of one site, audits their entries and checks slices of its
// points. It is all that the worker knows: no worker sees a model.
//
//     input    a head, the site's name, its code, its ideal's code and its given values, then items
//     item     TluItem, the cell's parameters, its rebase or the cell itself if needed, any table
//     output   TluChecked, the slices left, the bins of the tally, the spans checked, then audits
//     audit    TluAudit, its wrong entries, and the table if the worker built it
//     table    TluPacked, then its bytes
#pragma once

#include "src/tables/pack.h"
#include "src/tables/plan.h"
#include "src/task/task.h"
#include "verify/checker.h"

// Either the points of a site's domains, or those of its proved domains that lie outside them.
typedef struct {
    uint32_t site, is_outside;
} TluZone;

typedef enum {
    TLU_TABLE_NONE,
    TLU_TABLE_AS_BEFORE, // that of the previous item
    TLU_TABLE_BROUGHT,   // its bytes follow the item
    TLU_TABLE_TO_BUILD
} TluTableOrigin;

typedef struct {
    TluSlice slice;
    TluTableOrigin origin;
    bool audits;
} TluItem;

typedef struct {
    TluZone zone;
    TluTally tally;
    uint64_t scanned; // points, each counted once however many cells share it
    uint32_t slices_left, spans;
} TluChecked;

typedef struct {
    uint32_t cell;
    uint32_t wrong_entries;
    TluStored table; // the journal gives it a place in the spool
} TluAudit;

// A unit with no items yet. For `allowance`, see tlu_checker_allow.
GByteArray *tlu_unit_new(const TluSite *site, TluZone zone, TluMethod method, uint64_t allowance);

void tlu_unit_put_item(GByteArray *unit, const TluItem *item, const TluSite *site);
void tlu_unit_put_table(GByteArray *message, const TluPacked *packed);
TluPacked tlu_unit_get_table(TluReader *reader);

#define TLU_UNIT_TASK "build and check"
bool tlu_unit_run(TluReader *input, const TluKernel *kernel, GByteArray *output, GError **error);
