// Finds out which ranks have the same command.
#pragma once

#include <mpi.h>

// Collective. The ranks that have these arguments and this folder, and so are one job.
MPI_Comm tlu_launch_peers(char **arguments);
