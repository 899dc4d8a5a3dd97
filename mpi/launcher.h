// Finds out whether mpirun or srun started this process, and which ranks have the same command.
#pragma once

#include <mpi.h>

typedef enum {
    TLU_ALONE,    // no launcher started it, though one may have started a script that did
    TLU_LAUNCHED, // it may start MPI
    TLU_STRANDED, // srun has started several processes with no way to reach each other
} TluLaunch;

// Call it once, since a launched process can start MPI only once.
TluLaunch tlu_launch_claim(char **argv);

// Collective. The ranks that have these arguments and this folder, and so are one job.
MPI_Comm tlu_launch_peers(char **arguments);
