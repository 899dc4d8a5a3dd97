// A task is a kind, bytes in and bytes out. Its reply depends on those bytes alone, so any thread
// of any rank may run it.
//
//     task    TluTaskHead, the name of its kind, then its input
//     reply   TluTaskHead, then the task's output or the message of its error
#pragma once

#include "src/kernel/kernel.h"
#include "src/task/wire.h"

// A table of kinds ends with a row that has no name.
typedef struct {
    const char *name;
    // Reads the input and appends the output. Many threads call it at once.
    bool (*run)(TluReader *input, const TluKernel *kernel, GByteArray *output, GError **error);
} TluTaskKind;

typedef struct {
    uint32_t owner; // is copied to the reply, so that several schedulers can share the workers
    TluStatus status;
} TluTaskHead;

// A task to which the caller appends the input.
GByteArray *tlu_task_new(const char *kind);

static inline TluTaskHead *tlu_task_head(const GByteArray *task_or_reply) {
    return (TluTaskHead *)task_or_reply->data;
}

// Runs the task on this thread, and returns its reply.
GByteArray *tlu_task_run(const GByteArray *task, const TluTaskKind *kinds, const TluKernel *kernel);

// Starts `output` on what the task wrote, or gives the task's error.
bool tlu_reply_open(const GByteArray *reply, TluReader *output, GError **error);
