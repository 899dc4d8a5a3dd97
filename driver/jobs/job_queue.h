// Runs many jobs as one stream of tasks, so that a job's last tasks overlap the next job's first.
// A background thread opens and closes some jobs while the workers are busy with others.
#pragma once

#include "driver/jobs/job.h"

// Both functions are called on the background thread, one at a time. They must not use the workers.
typedef struct TluJobQueue TluJobQueue;
struct TluJobQueue {
    // Whatever the job points to should belong to `arena`, which lasts until the job is closed.
    bool (*open)(TluJobQueue *jobs, uint32_t number, TluArena *arena, TluJob *job, GError **error);
    // Gets the job's results, or else its `failure`. Only an error from here stops the other jobs.
    bool (*close)(TluJobQueue *jobs, uint32_t number, const TluJob *job, const TluResults *results,
                  const GError *failure, GError **error);
    uint32_t count;
};

// After an error or a signal, the jobs that were open are dropped without being closed.
bool tlu_job_queue_run(TluJobQueue *jobs, TluWorkers *workers, GError **error);
