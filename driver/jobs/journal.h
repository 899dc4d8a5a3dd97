// What a job has established so far. Each reply becomes a note in the spool and is entered from
// that note, so entering an earlier run's notes leaves the journal just as that run had it.
#pragma once

#include "io/spool.h"
#include "verify/results.h"
#include "verify/unit.h"

typedef struct {
    TluPlan *plan;
    const TluRecipes *recipes;
    TluMethod method;
    // With a store the tables are taken from there, and the plan gets the hashes of what it really
    // holds. Otherwise they are built into the spool, and the plan gets its tables and maps.
    TluTableStore *store;
    TluSpool *spool;      // may be NULL if nothing is built
    const char *activity; // for people
} TluJob;

typedef struct TluJournal TluJournal;

// Enters the notes that the job's spool has. The journal belongs to `arena`.
TluJournal *tlu_journal_new(TluArena *arena, const TluJob *job, GError **error);

// `rest` is what follows the slices left in a reply.
bool tlu_journal_take(TluJournal *journal, TluZone zone, const TluChecked *checked, TluReader *rest,
                      GError **error);

// The slices of a zone that no earlier run did. The caller frees them.
GArray *tlu_journal_slices(TluJournal *journal, TluZone zone);

// What tells one table of a site from another.
uint32_t tlu_journal_table(const TluJournal *journal, TluPlace place);

// The cell's table, or NULL if it has not been built yet.
const TluStored *tlu_journal_stored(const TluJournal *journal, TluPlace place);

// Whether the cell's table is still to be audited. From then on it is taken to be.
bool tlu_journal_claim_audit(TluJournal *journal, TluPlace place);

// How many of the zone's points have been entered.
uint64_t tlu_journal_done(const TluJournal *journal, TluZone zone);

// Once all is entered: completes the plan, and gives the results to the caller.
TluResults *tlu_journal_close(TluJournal *journal, GError **error);
