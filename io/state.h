// The folder in which a run keeps its finished work, so that the same command can go on from there.
#pragma once

#include "io/json.h"
#include "io/lock.h"
#include "io/spool.h"
#include "verify/subject.h"

// All that a run's results depend on: the hash of its input, its options, and this build.
json_t *tlu_fingerprint(const TluHash *input, const TluSettings *settings, TluMethod method,
                        GError **error);

// The spool at `path`, with whatever earlier runs of the same fingerprint left in it.
TluSpool *tlu_fingerprint_spool(const json_t *fingerprint, const char *path, GError **error);

typedef struct {
    const char *folder;
    TluLock *lock;
    char *tag; // goes into the name of the temporary output, which no other run then writes
} TluState;

// Makes the folder if need be, and keeps other runs out of it. Fails if it holds someone else's
// file under a name that the state uses.
bool tlu_state_open(TluState *state, const char *folder, GError **error);
void tlu_state_clear(TluState *state);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluState, tlu_state_clear)

// Fails if `path` is one of the state's own files.
bool tlu_state_check_output(const TluState *state, const char *path, GError **error);

// Fails, naming what differs, if the folder holds the work of another fingerprint.
TluSpool *tlu_state_spool(const TluState *state, json_t *fingerprint, GError **error);
