// Many jobs, dealt to the ranks as one stream of units. A thread of the leader, the clerk, reads
// and writes for some jobs while the ranks work on others, and a job's last units overlap the next
// one's.
#pragma once

#include "driver/jobs/job.h"

// Both calls come from the clerk, one at a time.
typedef struct TluJobQueue TluJobQueue;
struct TluJobQueue {
    // Whatever the job points to should belong to `arena`, which lasts until it is closed.
    bool (*open)(TluJobQueue *jobs, uint32_t number, TluArena *arena, TluJob *job, GError **error);
    // Gets the job's results, or else its `failure`, which stops no other. An error here stops all.
    bool (*close)(TluJobQueue *jobs, uint32_t number, const TluJob *job, const TluResults *results,
                  const GError *failure, GError **error);
    uint32_t count;
};

// After an error or a signal, the jobs that were open are dropped without being closed.
bool tlu_job_queue_run(TluJobQueue *jobs, TluWorkers *workers, GError **error);
