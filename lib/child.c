#include "lib/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "io/json.h"

static void leave(void) {
    _exit(TLU_SYSTEM);
}

// The child runs none of the host's handlers, prints nothing, and does not outlive the host. Its
// reply is the message, the text and the status, and it is complete only with the last.
static void serve(TluWork *work, const void *data, const int ends[2]) {
    signal(SIGABRT, SIG_DFL); // abort() unblocks it
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    atexit(leave);                                          // comes before the host's own
    int reply = fcntl(ends[1], F_DUPFD, STDERR_FILENO + 1); // the host may have closed its stderr
    close(ends[0]);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    json_set_alloc_funcs(g_malloc, g_free); // or Jansson would drop values in silence
    tlu_memory_watch(leave);
    char *text = NULL;
    TluforgeStatus status = work(data, &text);
    dprintf(reply, "%s%c%s%c%c", tluforge_message(), 0, text ? text : "", 0, status);
    leave();
}

static TluforgeStatus read_reply(int descriptor, char **text) {
    FILE *reply = fdopen(descriptor, "r");
    g_autofree char *message = NULL, *sent = NULL;
    bool has_texts = reply && getdelim(&message, &(size_t){0}, 0, reply) > 0 &&
                     getdelim(&sent, &(size_t){0}, 0, reply) > 0;
    int status = has_texts ? fgetc(reply) : EOF;
    reply ? fclose(reply) : close(descriptor);
    if (status == EOF)
        return tlu_out_of_memory();
    *text = *sent ? g_steal_pointer(&sent) : NULL;
    return tlu_public_message(status, g_steal_pointer(&message));
}

TluforgeStatus tlu_in_child(TluWork *work, const void *data, char **text) {
    int ends[2];
    sigset_t all, before;
    if (!tlu_memory_has_room(0) || !g_unix_open_pipe(ends, FD_CLOEXEC, NULL))
        return tlu_out_of_memory();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child == 0)
        serve(work, data, ends);
    close(ends[1]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (poll(&(struct pollfd){ends[0], .events = POLLIN}, 1, -1) < 0 && errno == EINTR)
        continue; // the host's signals are handled while it waits, but do not cut the reply short
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    TluforgeStatus status = read_reply(ends[0], text);
    if (child > 0)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}
