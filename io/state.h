// The folder in which a run keeps its finished work, so that the same command can go on from there.
#pragma once

#include "io/json.h"
#include "io/spool.h"
#include "verify/subject.h"

// All that a run's results depend on: the hash of its input, its options, and this build.
json_t *tlu_fingerprint(const TluHash *input, const TluSettings *settings, TluMethod method,
                        GError **error);

// The spool at `path`, with whatever earlier runs of the same fingerprint left in it.
TluSpool *tlu_fingerprint_spool(TluArena *arena, const json_t *fingerprint, const char *path,
                                GError **error);

// All NULL if the run has no --state.
typedef struct {
    const char *folder;
    const char *identity, *spool; // the paths of its fingerprint and of its spool
    const char *tag; // goes into the name of the temporary output, which no other run then writes
} TluState;

// Makes the folder if need be, and keeps other runs out of it for as long as `arena` lasts. Fails
// if it holds someone else's file under a name that the state uses.
bool tlu_state_open(TluState *state, TluArena *arena, const char *folder, GError **error);

// Fails if `path` is one of the state's own files.
bool tlu_state_check_output(const TluState *state, const char *path, GError **error);

// Fails, naming what differs, if the folder holds the work of another fingerprint.
TluSpool *tlu_state_spool(const TluState *state, TluArena *arena, json_t *fingerprint,
                          GError **error);
