// A problem as bytes, with its net, its weights and its tables, for the ranks that have no file.
#pragma once

#include "src/task/wire.h"
#include "verify/witness/searcher.h"

// Fails if it would be too large for one message.
bool tlu_parcel_write(GByteArray *message, const TluProblem *problem, GError **error);

// The problem points into the message, and into `arena`.
TluProblem tlu_parcel_read(TluArena *arena, TluReader *reader, const TluKernel *kernel);
