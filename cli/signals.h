// The ways in which the program can end early. SIGUSR1 and SIGTERM ask a run that can be resumed to
// stop, and running out of memory ends any run with TLU_SYSTEM.
#pragma once

#include <signal.h>
#include <stdbool.h>

// Call it first on every rank, so that an early signal is not fatal. Returns where a signal's
// number is put. If the process has not ended a few seconds after a signal, it exits at once with
// TLU_INTERRUPTED. That is safe, since its state on disk is sound at every moment.
const volatile sig_atomic_t *tlu_signals_catch(void);

// For a run that cannot be resumed: the signals are fatal again, and so is one that has come.
void tlu_signals_release(void);

// Several threads can run out of memory at once. This is true for the first caller only.
bool tlu_claim_last_message(void);

extern bool tlu_is_ending; // main sets it before it returns
