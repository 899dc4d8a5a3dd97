// From the errors inside to the statuses of the public API.
#pragma once

#include "lib/tluforge.h"
#include "src/base/error.h"

// Each keeps its text for tluforge_message. The first frees the error, which may be NULL.
TluforgeStatus tlu_public_status(GError *error);
TluforgeStatus tlu_public_failure(const char *reason);
