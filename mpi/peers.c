#include "mpi/peers.h"

#include <string.h>

#include "io/file.h"

// Only the first rank need see the files. On a node that lacks its folder, mpirun starts a task in
// the home folder, and srun in /tmp.
static bool lacks_folder(char **arguments) {
    for (char **word = arguments; *word; word++)
        if (g_file_test(*word, G_FILE_TEST_IS_REGULAR))
            return false;
    return tlu_file_is_same(".", g_get_home_dir()) || tlu_file_is_same(".", "/tmp");
}

static TluHash hash_of(char **words) {
    g_autoptr(TluHasher) hasher = tlu_hasher_new();
    for (; *words; words++)
        tlu_hasher_add(hasher, *words, strlen(*words) + 1);
    return tlu_hasher_finish(hasher);
}

MPI_Comm tlu_launch_peers(char **arguments) {
    g_autofree char *folder = tlu_path_resolve(".");
    TluHash own[] = {hash_of(arguments), hash_of((char *[]){folder, NULL})};
    int count, first = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    g_autofree TluHash *all = g_malloc_n((gsize)count, sizeof own);
    MPI_Allgather(own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    size_t compared = lacks_folder(arguments) ? sizeof *own : sizeof own;
    while (memcmp(&all[(size_t)first * G_N_ELEMENTS(own)], own, compared) != 0)
        first++;
    MPI_Comm peers;
    MPI_Comm_split(MPI_COMM_WORLD, first, 0, &peers);
    return peers;
}
