// A sweep file: models crossed with options, and checks.
#pragma once

#include "io/json.h"

typedef struct {
    const char *name;  // its file and its values of the matrix, so the same from night to night
    const char *id;    // the name, made fit to be the name of a file
    const char *model; // or its spec, as the sweep file spells it
    const char *path;  // of the model or spec, absolute
    bool is_check;
    json_t *options;    // by their long names
    const char **words; // the options as a command line has them, then NULL
    bool keeps_limits;  // its max-error is meant for the whole sweep, so the spec's own holds too
} TluSweepRun;

// The TluSweepRuns, in the file's order. They belong to `arena`.
GArray *tlu_sweep_read(const char *path, TluArena *arena, GError **error);
