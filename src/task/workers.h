// Workers run tasks: they are the threads of this process, or those of all the ranks. A scheduler
// makes the tasks and takes their replies, in any order.
#pragma once

#include <signal.h>

#include "src/task/task.h"

enum { TLU_TASKS_A_THREAD = 2 }; // one that runs, and one that is ready for when that ends

// What the last scheduler cost the thread that ran it. This cost limits the number of ranks.
typedef struct {
    uint64_t tasks, bytes; // the bytes of both tasks and replies
    double seconds;        // from start to end
    double busy_seconds;   // spent making tasks and taking replies
} TluTraffic;

typedef struct {
    int ranks, threads;      // the threads of all ranks together
    const TluKernel *kernel; // of this process
    TluTraffic traffic;
} TluCensus;

// One thread at a time may use it.
typedef struct TluWorkers TluWorkers;
struct TluWorkers {
    bool (*has_room)(TluWorkers *workers);
    void (*send)(TluWorkers *workers, GByteArray *task); // takes the task over
    // Returns a reply, or NULL after waiting for at most that long.
    GByteArray *(*receive)(TluWorkers *workers, guint64 microseconds);
    const TluTaskKind *kinds;
    const volatile sig_atomic_t *caught; // a signal that asks the run to stop; may be NULL
    TluCensus census;
    void (*send_to)(TluWorkers *workers, int rank, GByteArray *task); // if there are several ranks
};

typedef struct TluProgress TluProgress;
struct TluProgress {
    // It is called often, with `done` rising to `total`.
    void (*report)(TluProgress *progress, const char *activity, uint64_t done, uint64_t total);
    const char *unit; // of those counts, in the singular
};

typedef struct TluScheduler TluScheduler;
struct TluScheduler {
    // Sets `*task` to the next one, or leaves it NULL if there is none for now.
    bool (*next)(TluScheduler *scheduler, GByteArray **task, GError **error);
    bool (*take)(TluScheduler *scheduler, const GByteArray *reply, GError **error);
    const char *activity;
    uint64_t done, total;
    bool expects_more; // even when no task is running; `next` must then wait a moment itself
};

// Runs the scheduler's tasks until none is left, and always leaves the workers idle. After an error
// it drops the replies still to come. After a signal it takes them, and then fails with
// TLU_INTERRUPTED unless all is done. `progress` may be NULL.
bool tlu_workers_run(TluWorkers *workers, TluScheduler *scheduler, TluProgress *progress,
                     GError **error);

// Runs the task once on each rank but this one, where it may leave something for later tasks. The
// workers must be idle.
bool tlu_workers_share(TluWorkers *workers, GByteArray *task, GError **error);
