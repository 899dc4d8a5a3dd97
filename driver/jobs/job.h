// A run, as the leader deals it. No result depends on the ranks, on the order of their replies, or
// on how often it was stopped and resumed.
#pragma once

#include "driver/jobs/journal.h"
#include "src/task/workers.h"

// A scheduler that checks every entry and every point that the job's spool has no note of. Its
// units are sized for that many `threads`. It belongs to `arena`.
TluScheduler *tlu_job_scheduler(TluArena *arena, const TluJob *job, int threads, GError **error);

// Once such a scheduler has dealt all and taken every reply. The caller frees them.
TluResults *tlu_job_results(TluScheduler *scheduler, GError **error);
