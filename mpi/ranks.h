// Workers that are the threads of all the ranks. Rank 0, the leader, alone reads, writes and
// prints. It sends each task to a rank that has room, itself included, and the others only run
// tasks.
#pragma once

#include "src/task/workers.h"

typedef struct TluRanks TluRanks;

// Collective. With no launcher there is one rank, and MPI is not started. Ranks that were given
// different commands are separate runs, each with a leader of its own. When a signal handler puts
// its number in `*caught` on any rank, the leader raises that signal too.
TluRanks *tlu_ranks_start(char **argv, const TluTaskKind *kinds,
                          const volatile sig_atomic_t *caught);

bool tlu_ranks_is_leader(const TluRanks *ranks);

// For the leader. The workers belong to the ranks. Fails if any rank could not start, or in a build
// without MPI if another task is writing `output`, which may be NULL.
TluWorkers *tlu_ranks_workers(TluRanks *ranks, const char *output, GError **error);

// For every other rank. Runs tasks until the leader stops, and returns the leader's status.
int tlu_ranks_serve(TluRanks *ranks);

// Collective; the leader gives the status. Frees the ranks.
void tlu_ranks_stop(TluRanks *ranks, int status);
