// ranks.h for a build without MPI: each process is the one rank of a run of its own. Under a
// launcher, several would do the same job side by side, so each first claims its output with a
// lock.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "mpi/launcher.h"
#include "mpi/ranks.h"
#include "src/base/clock.h"
#include "src/task/thread_pool.h"

#define CLAIM_SECONDS 1.5 // at least, so that the other tasks have started before a short job ends

struct TluRanks {
    const TluTaskKind *kinds;
    const volatile sig_atomic_t *caught;
    TluThreadPool *pool;
    char *claim; // the path of the locked file, or NULL
    int descriptor;
    double claimed;
};

TluRanks *tlu_ranks_start(G_GNUC_UNUSED char **argv, const TluTaskKind *kinds,
                          const volatile sig_atomic_t *caught) {
    return g_memdup2(&(TluRanks){kinds, caught, .descriptor = -1}, sizeof(TluRanks));
}

bool tlu_ranks_is_leader(G_GNUC_UNUSED const TluRanks *ranks) {
    return true;
}

// Where there can be no such file or no lock, the command goes on. Its output is still replaced
// whole.
static bool claim(TluRanks *ranks, const char *output, GError **error) {
    g_autofree char *whole = g_canonicalize_filename(output, NULL);
    g_autofree char *folder = g_path_get_dirname(whole), *name = g_path_get_basename(whole);
    g_autofree char *path = g_strdup_printf("%s/.%s.claim", folder, name);
    ranks->descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (ranks->descriptor < 0)
        return true;
    if (fcntl(ranks->descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
        (errno == EAGAIN || errno == EACCES))
        return tlu_bad_input(
            error,
            "another of the %ld tasks is writing '%s', and this build has no MPI to share the job with; start one task "
            "with many cores, give each its own output, or build tluforge from source with MPI, as `pip install .` does once MPI's headers are installed",
            tlu_launch_tasks(), output);
    ranks->claim = g_steal_pointer(&path);
    ranks->claimed = tlu_now();
    return true;
}

TluWorkers *tlu_ranks_workers(TluRanks *ranks, const char *output, GError **error) {
    if ((output && tlu_launch_tasks() > 1 && !claim(ranks, output, error)) ||
        !(ranks->pool = tlu_thread_pool_new(ranks->kinds, error)))
        return NULL;
    ranks->pool->caught = ranks->caught;
    return ranks->pool;
}

int tlu_ranks_serve(G_GNUC_UNUSED TluRanks *ranks) {
    return TLU_PASS;
}

void tlu_ranks_stop(TluRanks *ranks, G_GNUC_UNUSED int status) {
    tlu_thread_pool_free(ranks->pool);
    if (ranks->claim) {
        g_usleep((gulong)(1e6 * MAX(ranks->claimed + CLAIM_SECONDS - tlu_now(), 0)));
        unlink(ranks->claim);
    }
    if (ranks->descriptor >= 0)
        close(ranks->descriptor);
    g_free(ranks->claim);
    g_free(ranks);
}
