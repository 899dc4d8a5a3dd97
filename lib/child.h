// Runs work in a forked process, so that running out of memory ends that process and not the host.
// GLib, GMP and OpenMP all end the process when an allocation fails, and offer no way to go on.
#pragma once

#include "lib/status.h"

// It may set `*text` to something that the caller frees.
typedef TluforgeStatus TluWork(const void *data, char **text);

// Returns the status of the work, with its message and its text.
TluforgeStatus tlu_in_child(TluWork *work, const void *data, char **text);
