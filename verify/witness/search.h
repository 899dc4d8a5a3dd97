// Runs the attempts at all the goals on the workers, and keeps the best input for each goal. Every
// input counts for every goal, and the records do not depend on the order of the replies.
#pragma once

#include "src/task/workers.h"
#include "verify/witness/climb.h"

typedef struct {
    double score;
    double opposite; // of those inputs, for the other end of the same node, if that is a goal
    double sampled;  // the best score among the samples
    GBytes *inputs;  // that gave the score; NULL if none has given any
    uint64_t number; // of the task that found them; those of the samples come first
    TluClimb climb;  // of that task
} TluRecord;

typedef struct {
    const TluSearcher *searcher;
    const bool *is_searched; // for each goal; the others only keep records
    int64_t budget;          // of steps for each goal
    int64_t sample_count;
    // Gives a tensor for each of the net's inputs, or NULL if the arena has failed.
    const TluTensor *const *(*sample)(const void *samples, TluArena *arena, int64_t number);
    const void *samples;
} TluSearch;

// Returns a record for each goal, which belongs to `arena`. `progress` may be NULL.
const TluRecord *tlu_search(TluArena *arena, const TluSearch *search, TluWorkers *workers,
                            TluProgress *progress, GError **error);

// The inputs of a record that has some.
const TluTensor **tlu_record_inputs(TluArena *arena, const TluNet *net, const TluRecord *record);
