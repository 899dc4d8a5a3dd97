// SIGUSR1 and SIGTERM ask a run that can be resumed to stop.
#pragma once

#include <signal.h>

// Call it first on every rank, so that an early signal is not fatal. Returns where a signal's
// number is put. A process that has not ended a few seconds after one exits there and then, with
// TLU_INTERRUPTED: its state is sound at every moment.
const volatile sig_atomic_t *tlu_signals_catch(void);

// For a run that cannot be resumed: the signals are fatal again, and so is one that has come.
void tlu_signals_release(void);
