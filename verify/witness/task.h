// The tasks of a search. Every rank first gets a searcher, and later tasks name that by a key.
//
//     searcher   the key, and a parcel; with no parcel, the rank frees the searcher that it has
//     climb      TluClimbHead, and the inputs to start from, if there are any
//     its reply  TluClimbHead, the score of every goal, and the best inputs
#pragma once

#include "src/task/workers.h"
#include "verify/witness/climb.h"

#define TLU_SEARCHER_TASK "searcher"
#define TLU_CLIMB_TASK "climb"

typedef struct {
    const void *key; // the address of the searcher on rank 0
    uint64_t number; // among the tasks of its search
    TluClimb climb;
} TluClimbHead;

bool tlu_searcher_task_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                           GError **error);
bool tlu_climb_task_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                        GError **error);

// Makes the searcher known to all the workers. Even if that fails, it must be withdrawn again.
bool tlu_searcher_share(const TluSearcher *searcher, TluWorkers *workers, GError **error);
void tlu_searcher_withdraw(const TluSearcher *searcher, TluWorkers *workers);

// A tensor for each of the net's inputs. Those that are read point into the message.
void tlu_inputs_write(GByteArray *message, const TluNet *net, const TluTensor *const *inputs);
const TluTensor **tlu_inputs_read(TluArena *arena, TluReader *reader, const TluNet *net);
