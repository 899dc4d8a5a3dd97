// Finds out whether mpirun or srun started this process.
#pragma once

typedef enum {
    TLU_ALONE,    // no launcher started it, though one may have started a script that did
    TLU_LAUNCHED, // it may start MPI
    TLU_STRANDED, // srun has started several processes with no way to reach each other
} TluLaunch;

// Call it once, since a launched process can start MPI only once.
TluLaunch tlu_launch_claim(char **argv);

// How many tasks the launcher has started, of which this process is or belongs to one. It is 1 with
// none.
long tlu_launch_tasks(void);
