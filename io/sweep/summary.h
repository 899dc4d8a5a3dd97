// A sweep's summary, as docs/clusters.md describes it. It is gathered a run at a time.
#pragma once

#include "io/sweep/file.h"

typedef struct TluSummary TluSummary;

// `baseline` is an earlier sweep's folder, or NULL. The summary belongs to `arena`.
TluSummary *tlu_summary_new(TluArena *arena, const char *folder, const char *baseline,
                            GError **error);

// `record` is NULL if the run has not finished.
void tlu_summary_add(TluSummary *summary, const TluSweepRun *run, const json_t *record);

// The runs in the order that they were added, and then those that only the baseline has.
json_t *tlu_summary_finish(TluSummary *summary);

// Reads the summary in a folder. A run whose artifact has since changed or gone becomes incomplete.
json_t *tlu_summary_read(const char *folder, GError **error);
