// Work units, and what a worker replies. A unit is all that a worker knows: it never sees a model.
//
//     unit    TluUnitHead, the site's name, its code, its given values, then items
//     item    TluItem, the cell's parameters, its rebase or itself if needed, and any table
//     reply   TluChecked, the slices left, the bins of its tally, the spans done, then audits
//     audit   TluAudit, its wrong entries, and the table if the worker built it
//     table   TluPacked, its bytes
#pragma once

#include "src/tables/pack.h"
#include "src/tables/plan.h"
#include "src/task/task.h"
#include "verify/checker.h"

// A site's domains, or what its proved ones have outside those.
typedef struct {
    uint32_t site, is_outside;
} TluZone;

typedef struct {
    TluZone zone;
    TluMethod method;
    uint32_t samples;   // of each audited table, for the reference evaluator
    uint64_t allowance; // see tlu_checker_allow
    TluSiteInfo info;
    TluProgram program;
} TluUnitHead;

typedef enum {
    TLU_TABLE_NONE,
    TLU_TABLE_AS_BEFORE,
    TLU_TABLE_BROUGHT,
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
    uint64_t scanned; // points, unweighted
    uint32_t slices_left, spans;
} TluChecked;

typedef struct {
    uint32_t cell;
    uint32_t wrong_entries;
    TluStored table; // the leader gives it a place
} TluAudit;

// A unit with no items yet. The head's info and program are the site's.
GByteArray *tlu_unit_new(TluUnitHead head, const TluSite *site);

void tlu_unit_put_item(GByteArray *unit, const TluItem *item, const TluSite *site);
void tlu_unit_put_table(GByteArray *message, const TluPacked *packed);
TluPacked tlu_unit_get_table(TluReader *reader);

#define TLU_UNIT_TASK "build and check"
bool tlu_unit_run(TluReader *input, const TluKernel *kernel, GByteArray *output, GError **error);
