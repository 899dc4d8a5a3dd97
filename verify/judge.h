// Compares a function's values with what the artifact computes, a run at a time.
#pragma once

#include "src/forms/form.h"
#include "src/tables/slices.h"
#include "verify/tally.h"

typedef enum { TLU_PROVE, TLU_ENUMERATE, TLU_REFERENCE } TluMethod;
extern const char *const TLU_METHODS[]; // their names, then NULL

// What stands for a cell's function, and how it is to be read.
typedef struct {
    const TluSiteInfo *info;
    const TluTable *table;   // of a lookup
    const TluRebase *rebase; // of a rebase site
    TluMethod method;
    const TluForm *form; // of a form site
    bool moves_first;    // of a join: the scanner's program has its inputs exchanged
} TluSubject;

// Scans the slice, with the function that `scanner` is bound to, and merges it into `tally`.
// Returns false if the scanner's allowance ran out, and then leaves the slice what is still to do.
bool tlu_compare_slice(TluScanner *scanner, const TluSubject *subject, TluSlice *slice,
                       TluTally *tally);
