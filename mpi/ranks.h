// The ranks of a run. Rank 0 alone reads, writes and prints. It deals units to whichever rank has
// room, itself included, and the others do nothing but serve it until it says how to exit.
#pragma once

#include <signal.h>

#include "src/task/wire.h"
#include "src/kernel/kernel.h"

typedef struct TluRanks TluRanks;

// Collective. With no launcher there is one rank, and MPI is not started. A handler may put a
// signal's number in `*caught`. Any other rank passes that on to the leader, which raises it too.
// Tasks with different commands are separate runs, each with a leader of its own.
TluRanks *tlu_ranks_start(char **argv, const volatile sig_atomic_t *caught);

// One rank, whatever launched the process.
TluRanks *tlu_ranks_alone(void);

bool tlu_ranks_is_leader(const TluRanks *ranks);

// For every rank but the leader. Returns the status that the leader stops with.
int tlu_ranks_serve(TluRanks *ranks);

// Collective; the leader gives the status. Frees the ranks.
void tlu_ranks_stop(TluRanks *ranks, int status);

// The rest is for the leader.

// Fails if any rank could not start.
bool tlu_ranks_check(const TluRanks *ranks, GError **error);

// What dealing has cost the leader, which is what limits the number of ranks.
typedef struct {
    uint64_t units, bytes; // the bytes of units and of replies
    double seconds;        // from start to end
    double busy_seconds;   // spent making units and taking replies
} TluTraffic;

typedef struct {
    TluTraffic traffic;
    int ranks, threads;      // the threads of all ranks together
    const TluKernel *kernel; // the leader's
} TluCensus;

TluCensus tlu_ranks_census(const TluRanks *ranks);

typedef struct TluProgress TluProgress;
struct TluProgress {
    // Called often, with the points `done` rising to `total`.
    void (*report)(TluProgress *progress, const char *activity, uint64_t done, uint64_t total);
};

typedef struct TluScheduler TluScheduler;
struct TluScheduler {
    // Sets `*unit` to the next, or leaves it NULL if there is none until a reply has been taken.
    bool (*next)(TluScheduler *scheduler, GByteArray **unit, GError **error);
    bool (*take)(TluScheduler *scheduler, const GByteArray *reply, GError **error);
    const char *activity;
    uint64_t done, total;
    bool expects_more; // even with no unit in hand; `next` then waits a moment itself
};

// Deals until there is no unit left or in hand. After an error it only waits for those in hand, so
// the ranks are always left idle. After a signal it still takes their replies, and then fails with
// TLU_INTERRUPTED unless all is done. `progress` may be NULL.
bool tlu_ranks_schedule(TluRanks *ranks, TluScheduler *scheduler, TluProgress *progress,
                        GError **error);
