// In this file a task is what the launchers call one: a process that they start, and its children.
#include "mpi/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

// Together these tell one task from another, even where one launcher runs inside another.
static const char *const TASK_VARIABLES[] = {"PMIX_NAMESPACE", "PMIX_RANK",
                                             "PMI_RANK",       "OMPI_COMM_WORLD_SIZE",
                                             "SLURM_STEP_ID",  "SLURM_PROCID"};

// The words of a file in /proc, each of which ends in a zero. NULL if it cannot be read.
static GStrv read_words(long process, const char *name) {
    g_autofree char *path = g_strdup_printf("/proc/%ld/%s", process, name), *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return NULL;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (const char *word = text; word < text + size; word += strlen(word) + 1)
        g_strv_builder_add(words, word);
    return g_strv_builder_end(words);
}

static long parent_of(long process) {
    g_auto(GStrv) status = read_words(process, "status");
    const char *line = status && *status ? strstr(*status, "\nPPid:") : NULL;
    return line ? g_ascii_strtoll(line + strlen("\nPPid:"), NULL, 10) : 0;
}

// A launcher sets these variables for its tasks, and does not have them itself.
static bool is_in_this_task(long process) {
    g_auto(GStrv) environment = read_words(process, "environ");
    bool is_same = environment != NULL;
    for (size_t i = 0; is_same && i < G_N_ELEMENTS(TASK_VARIABLES); i++)
        is_same = g_strcmp0(g_environ_getenv(environment, TASK_VARIABLES[i]),
                            g_getenv(TASK_VARIABLES[i])) == 0;
    return is_same;
}

// A wrapper, such as `time` or `perf`, has a command line that ends with the command that it runs.
static bool only_wraps(long process, char **argv) {
    g_auto(GStrv) words = read_words(process, "cmdline");
    guint count = words ? g_strv_length(words) : 0, own = g_strv_length(argv);
    return count > own &&
           g_strv_equal((const char *const *)words + count - own, (const char *const *)argv);
}

// Every descendant of a task inherits its variables, but the other tasks need not run tluforge
// when this one's script does, and the script may have started MPI already.
static bool is_the_task(char **argv) {
    for (long process = getppid(); is_in_this_task(process); process = parent_of(process))
        if (!only_wraps(process, argv))
            return false;
    return true;
}

// A wrapper may run its command again. The first run leaves a file in the launcher's scratch
// folder, which is removed when the job ends.
static bool is_first_in_task(void) {
    const char *folder = g_getenv("PMIX_SERVER_TMPDIR"), *job = g_getenv("PMIX_NAMESPACE"),
               *rank = g_getenv("PMIX_RANK");
    if (!folder || !job || !rank)
        return true;
    g_autofree char *path = g_strdup_printf("%s/tluforge.%s.%s", folder, job, rank);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return errno != EEXIST;
    close(descriptor);
    return true;
}

// Starting MPI costs a third of a second, which is longer than many whole runs take.
TluLaunch tlu_launch_claim(char **argv) {
    const char *tasks = g_getenv("SLURM_STEP_NUM_TASKS");
    bool has_mpi =
        g_getenv("OMPI_COMM_WORLD_SIZE") || g_getenv("PMIX_RANK") || g_getenv("PMI_RANK");
    bool is_one_of_several = tasks && !g_str_equal(tasks, "1") && g_getenv("SLURM_PROCID");
    if (!(has_mpi || is_one_of_several) || !is_the_task(argv))
        return TLU_ALONE;
    if (!has_mpi)
        return TLU_STRANDED;
    return is_first_in_task() ? TLU_LAUNCHED : TLU_ALONE;
}

long tlu_launch_tasks(void) {
    static const char *const COUNTS[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                         "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < G_N_ELEMENTS(COUNTS); i++)
        if (g_getenv(COUNTS[i]))
            return g_ascii_strtoll(g_getenv(COUNTS[i]), NULL, 10);
    return 1;
}
