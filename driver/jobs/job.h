// A job builds and checks the tables of one plan. No result depends on the number of workers, on
// the order of their replies, or on how often the job was stopped and resumed.
#pragma once

#include "driver/jobs/journal.h"
#include "src/task/workers.h"

// A scheduler that checks every entry and every point of which the job's spool has no note. Its
// tasks are sized for that many `threads`. It belongs to `arena`.
TluScheduler *tlu_job_scheduler(TluArena *arena, const TluJob *job, int threads, GError **error);

// Call it once the scheduler has run to its end. The caller frees the results.
TluResults *tlu_job_results(TluScheduler *scheduler, GError **error);
