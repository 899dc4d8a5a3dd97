// The search behind `--keep-bits auto`. It tries each width by tasks that verify/trial.c runs.
//
//     input    TluTrialHead, the site's code, then for each slice a TluTrialItem and its parameters
//     output   a TluTrialOutcome for each slice that was not shown to meet the bound
#pragma once

#include "src/tables/slices.h"
#include "src/task/workers.h"

#define TLU_TRIAL_TASK "try a width"

typedef struct {
    TluSiteInfo info;
    TluProgram program;
    uint64_t max_error;
} TluTrialHead;

typedef struct {
    TluSlice slice;
    TluCell cell;
    uint32_t recipe; // slices with the same one have the same table
} TluTrialItem;

typedef struct {
    TluSlice slice; // the part that is still to be checked; only its cell counts if it refutes
    bool was_started, refutes;
} TluTrialOutcome;

// Gives a lookup the fewest bits among `widths` at which no index overflows and no error is above
// `max_error`, or else the last of them. Any width meets a negative bound.
bool tlu_site_search_bits(TluSite *site, TluRange widths, int64_t max_error, TluWorkers *workers,
                          bool *is_met, GError **error);
