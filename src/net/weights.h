// Reduces a tensor of weights a slice at a time. The slices of a large one are tasks, and a worker
// reads its own from the model's file.
#pragma once

#include "src/net/reduction.h"
#include "src/task/workers.h"

// Who can help to read a model's weights. Either member may be NULL.
typedef struct {
    TluWorkers *workers;
    const GArray *files; // TluMapping: those that the weights may lie in
} TluReaders;

// Sets the results, which belong to `arena`, and returns the largest weight, as a TluReduced has
// it. They do not depend on who helped. With `is_mapped`, the weights lie in a mapped file, whose
// pages are given back once read.
double tlu_weights_reduce(TluArena *arena, TluReaders readers, const TluReduction *reduction,
                          bool is_mapped, TluField **results);

#define TLU_WEIGHTS_TASK "reduce weights"
bool tlu_weights_task_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                          GError **error);
