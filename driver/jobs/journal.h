// What a job has established so far. Each reply also becomes a note in the spool, from which a
// later run of the job restores its journal.
#pragma once

#include "io/spool.h"
#include "verify/results.h"
#include "verify/unit.h"

typedef struct {
    TluPlan *plan;
    const TluRecipes *recipes;
    TluMethod method;
    // With a store, the job checks the tables there, and gives the plan their actual hashes. With
    // none, it builds the tables into the spool, and gives the plan and each cell its tables.
    TluTableStore *store;
    TluSpool *spool;      // may be NULL if there is a store
    const char *activity; // what the progress display calls the job
} TluJob;

typedef struct TluJournal TluJournal;

// Starts from the notes in the job's spool. The journal belongs to `arena`.
TluJournal *tlu_journal_new(TluArena *arena, const TluJob *job, GError **error);

// Enters a unit's output. `rest` is the part that follows the slices left.
bool tlu_journal_take(TluJournal *journal, const TluChecked *checked, TluReader *rest,
                      GError **error);

// The slices of a zone that no earlier run checked. The caller frees them.
GArray *tlu_journal_slices(TluJournal *journal, TluZone zone);

// How many of the zone's points have been entered.
uint64_t tlu_journal_done(const TluJournal *journal, TluZone zone);

// A number that is the same for cells that have the same table.
uint32_t tlu_journal_table(const TluJournal *journal, TluPlace place);

// The cell's table, or NULL if it has not been built yet.
const TluStored *tlu_journal_stored(const TluJournal *journal, TluPlace place);

// Returns true if the cell's table still needs an audit, which the caller must then arrange.
bool tlu_journal_claim_audit(TluJournal *journal, TluPlace place);

// Completes the plan once everything is entered. The caller frees the results.
TluResults *tlu_journal_close(TluJournal *journal, GError **error);
