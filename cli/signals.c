#include "cli/signals.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "io/json.h"
#include "src/base/memory.h"

enum { GRACE_SECONDS = 4 };

static volatile sig_atomic_t caught;
bool tlu_is_ending;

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

bool tlu_claim_last_message(void) {
    static int claims;
    return g_atomic_int_add(&claims, 1) == 0;
}

// Under a launcher, the other ranks are ended with this one.
static void leave(const char *message) {
    if (!tlu_claim_last_message() || write(STDERR_FILENO, message, strlen(message)) < 0)
        sleep(1); // so that the other thread can finish its message
    _exit(TLU_SYSTEM);
}

static void leave_exhausted(void) {
    leave("tluforge: " TLU_OUT_OF_MEMORY "\n");
}

// A page of a mapped file is gone.
static void on_bus_error(G_GNUC_UNUSED int number) {
    leave(
        "tluforge: a file was cut short or lost while it was being read; run the command again\n");
}

// OpenMP calls exit(1) if it cannot start a thread, which would read as a verdict of fail.
static void on_early_exit(void) {
    if (!tlu_is_ending && (errno == ENOMEM || errno == EAGAIN))
        leave_exhausted();
}

// GMP aborts for want of memory, other libraries may follow a null pointer, and the stack may be
// unable to grow.
static void on_crash(int number) {
    if (errno == ENOMEM || !tlu_memory_has_room(0))
        leave_exhausted();
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_exhaustion(void) {
    static char stack[1 << 16];
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK};
    if (tlu_memory_is_capped()) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGABRT, &action, NULL);
        sigaction(SIGSEGV, &action, NULL);
    }
    tlu_memory_watch(leave_exhausted);
    json_set_alloc_funcs(g_malloc, g_free); // or Jansson would drop values in silence
    atexit(on_early_exit);
}

const volatile sig_atomic_t *tlu_signals_catch(void) {
    catch_exhaustion();
    signal(SIGXFSZ, SIG_IGN); // a limit on file size is then a failed write, like a full disk
    signal(SIGBUS, on_bus_error);
    handle_all(on_signal);
    return &caught;
}

void tlu_signals_release(void) {
    handle_all(SIG_DFL);
    if (caught)
        raise(caught);
}
