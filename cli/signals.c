#include "cli/signals.h"

#include <stdio.h>
#include <unistd.h>

#include "src/base/error.h"

enum { GRACE_SECONDS = 4 };

static volatile sig_atomic_t caught;

static void on_signal(int number) {
    if (number == SIGALRM)
        _exit(TLU_INTERRUPTED);
    if (!caught)
        alarm(GRACE_SECONDS);
    caught = number;
}

static void handle_all(void (*handler)(int)) {
    static const int SIGNALS[] = {SIGALRM, SIGUSR1, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++)
        sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                  NULL);
}

// GLib would trap where it cannot allocate or start a thread. Under a launcher, the other ranks are
// then ended with this one.
static void on_exhaustion(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                          const char *message, G_GNUC_UNUSED void *data) {
    fprintf(stderr, "tluforge: out of memory or threads; raise the limit on them (%s)\n", message);
    _exit(TLU_SYSTEM);
}

const volatile sig_atomic_t *tlu_signals_catch(void) {
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_exhaustion, NULL);
    signal(SIGXFSZ, SIG_IGN); // a limit on file size is then a failed write, like a full disk
    handle_all(on_signal);
    return &caught;
}

void tlu_signals_release(void) {
    handle_all(SIG_DFL);
    if (caught)
        raise(caught);
}
