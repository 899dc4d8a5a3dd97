// Work units, and what a worker replies. A unit is all that a worker knows: it never sees a model.
//
//     unit:   TluUnitHead, the site's name, its code, then items
//     build:  item   a cell's number, its parameters
//             reply  TluReplyHead, then for each item: TluStored, TluPacked, its bytes
//     check:  item   TluCheckItem, its parameters, and if it brings a table: TluPacked, its bytes
//             reply  TluReplyHead, TluChecked, its bins, the slices left, then for each audit:
//                    TluAudit, its entries
//     failed: reply  TluReplyHead, the message
#pragma once

#include "mpi/wire.h"
#include "src/tables/pack.h"
#include "src/tables/plan.h"
#include "verify/checker.h"

typedef enum { TLU_UNIT_BUILD, TLU_UNIT_CHECK } TluUnitKind;

typedef struct {
    TluUnitKind kind;
    uint32_t ticket; // comes back in the reply
    TluMethod method;
    uint32_t samples;   // of each audited table, for the reference evaluator
    uint64_t allowance; // see tlu_checker_allow
    TluIndexing indexing;
    TluProgram program;
} TluUnitHead;

typedef struct {
    TluSlice slice;
    uint32_t table;
    bool brings_table; // else it has that of the item before
    bool audits;
} TluCheckItem;

typedef struct {
    TluStatus status;
    uint32_t ticket;
} TluReplyHead;

typedef struct {
    TluTally tally;
    uint64_t swept; // points, unweighted
    uint32_t slices_left;
} TluChecked;

typedef struct {
    uint32_t table, cell;
    uint32_t wrong_entries;
    TluHash hash; // of a table that came uncompressed, and so from outside
} TluAudit;

// A unit with no items yet. The head's indexing and program are the site's.
GByteArray *tlu_unit_new(TluUnitHead head, const TluSite *site);

void tlu_unit_put_table(GByteArray *message, const TluPacked *packed);
TluPacked tlu_unit_get_table(TluReader *reader);

// Does the work, and returns the reply.
GByteArray *tlu_unit_run(const GByteArray *unit, const TluKernel *kernel);

// Gives the ticket, or the worker's error.
bool tlu_reply_open(TluReader *reply, uint32_t *ticket, GError **error);
